#pragma once

#include <vector>

#include "tune/config/experiment.hpp"
#include "tune/core/any_fact.hpp"

namespace tune {

/// Reads the experiments under "warm_start", ranking their trials by this one's metric and mode.
/// Throws a UsageError for one that cannot be read or has no usable trial.
std::vector<Fact> recall_experiments(const Experiment& experiment);

}  // namespace tune
