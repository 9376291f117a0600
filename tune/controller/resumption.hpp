#pragma once

#include "tune/config/experiment.hpp"
#include "tune/controller/running_attempt.hpp"
#include "tune/store/store.hpp"

namespace tune {

/// Records what a new run makes of the trials that it finds: those that were running are paused,
/// and those that a raised `stop` or time budget gives more to do are reopened.
void reopen_trials(const Experiment& experiment, Store& store, bool retry_errored,
                   const Warn& warn);

}  // namespace tune
