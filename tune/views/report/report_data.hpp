#pragma once

#include "tune/core/json.hpp"
#include "tune/store/experiment_dir.hpp"

namespace tune {

/// All that the report's page shows of an experiment. Throws a UsageError.
Json report_data(const ExperimentDir& dir);

}  // namespace tune
