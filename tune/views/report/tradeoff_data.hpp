#pragma once

#include "tune/views/report/best_so_far.hpp"

namespace tune {

/// What the report shows of several objectives or constraints. Null for an experiment without.
Json tradeoff_data(const ExperimentState& state, const History<TimedValue>& history);

}  // namespace tune
