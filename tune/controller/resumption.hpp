#pragma once

#include "tune/config/experiment.hpp"
#include "tune/controller/running_attempt.hpp"
#include "tune/store/store.hpp"

namespace tune {

/// Updates the trials that a resume finds. Running trials become paused. Ended ones are reopened if
/// a raised `stop` or time budget lets them train on, and failed ones if `retry_errored`.
void reopen_trials(const Experiment& experiment, Store& store, bool retry_errored,
                   const Warn& warn);

}  // namespace tune
