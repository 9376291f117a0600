#pragma once

#include <string>

#include "tune/core/space.hpp"

namespace tune {

/// Reads a search space that yields objects. `place` is its path in the config, for errors.
Space read_space(const Json& description, const std::string& place);

/// Whether this key makes a domain of numbers, as "uniform" does and "choice" does not.
bool is_numeric_domain(const std::string& name);

/// Reads any part of one: a domain, a choice, a constant, or an object or list of those.
Space read_node(const Json& node, const std::string& place);

}  // namespace tune
