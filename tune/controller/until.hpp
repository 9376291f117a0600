#pragma once

#include <cstdint>

#include "tune/config/experiment.hpp"
#include "tune/core/experiment_state.hpp"

namespace tune {

/// The iteration at which a running script with {until} is next to exit: the trial's end or, if the
/// script saves, the scheduler's next decision or the next multiple of `checkpoint.frequency`.
std::int64_t next_until(const Experiment& experiment, const TrialState& trial);

}  // namespace tune
