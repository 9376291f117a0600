#pragma once

#include "tune/core/json.hpp"

namespace tune {

/// Adds libtorch's process-wide modes, such as the default dtype, each under a name of its own.
void save_torch_settings(Json& settings);
/// Sets those that differ.
void load_torch_settings(const Json& settings);

}  // namespace tune
