#pragma once

#include "tune/commands/verify/test_runs.hpp"
#include "tune/commands/verify/verify.hpp"

namespace tune {

/// Restores the checkpoint on the CPU for one step, saves it there, and restores that on the GPU
/// for another. Both steps must agree with the baseline's. `restores` says whether it does on the
/// GPU.
CheckOutcome check_across_devices(TestRuns& runs, bool restores);

}  // namespace tune
