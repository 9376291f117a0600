#pragma once

#include "tune/config/registry.hpp"

namespace tune {

/// Adds the built-in searchers.
void add_searchers(Registry& registry);

}  // namespace tune
