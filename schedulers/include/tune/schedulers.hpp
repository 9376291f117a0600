#pragma once

#include "tune/config/registry.hpp"

namespace tune {

/// Adds the built-in schedulers.
void add_schedulers(Registry& registry);

}  // namespace tune
