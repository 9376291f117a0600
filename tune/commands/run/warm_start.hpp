#pragma once

#include <vector>

#include "tune/config/experiment.hpp"
#include "tune/core/any_fact.hpp"

namespace tune {

/// Reads the directories under "warm_start", by this experiment's metric and mode. Throws a
/// UsageError for one that cannot be read, or has nothing to teach.
std::vector<Fact> recall_experiments(const Experiment& experiment);

}  // namespace tune
