#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tune/core/config.hpp"
#include "tune/core/space.hpp"

namespace tune {

/// Up to three other values for a parameter: a moderate change, then the ends of its range, since
/// some parameters only matter there.
std::vector<Json> other_values(const Space& values, const Json& value);

/// The paths of the searched parameters in `config` for which `has_effect` is false with each other
/// value. It gets the path, and the config with that value.
std::vector<std::string> find_idle_parameters(
    const Space& space, const Config& config,
    const std::function<bool(const std::string&, const Config&)>& has_effect);

}  // namespace tune
