#pragma once

#include "tune/config/experiment.hpp"
#include "tune/store/store.hpp"

namespace tune {

/// Records what a new run makes of the trials that it finds: those that were running are paused,
/// and those that a raised `stop` or time budget gives more to do are reopened.
void take_up_trials(const Experiment& experiment, Store& store, bool retry_errored);

}  // namespace tune
