#pragma once

#include <vector>

#include "tune/config/options.hpp"
#include "tune/core/space.hpp"

namespace tune {

/// Reads `points_to_evaluate`: for each, the space with that point's parameters fixed.
std::vector<Space> read_points(Options& options, const Space& space);

}  // namespace tune
