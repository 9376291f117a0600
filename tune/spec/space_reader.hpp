#pragma once

#include <string>

#include "tune/core/space.hpp"

namespace tune {

/// Reads a search space that yields objects. `place` is its path in the config, for errors.
Space read_space(const Json& description, const std::string& place);

}  // namespace tune
