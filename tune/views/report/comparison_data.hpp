#pragma once

#include <vector>

#include "tune/core/json.hpp"
#include "tune/store/experiment_dir.hpp"

namespace tune {

/// What page/comparison.js draws.
Json comparison_data(const std::vector<ExperimentDir>& dirs);

}  // namespace tune
