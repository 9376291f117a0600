#pragma once

#include <memory>

#include "schedulers/ladder.hpp"
#include "tune/core/scheduler.hpp"

namespace tune {

/// ASHA as its paper has it: every trial pauses at a rung, and the best go on from checkpoints.
std::unique_ptr<Scheduler> make_promotion_asha(Ladder ladder);

}  // namespace tune
