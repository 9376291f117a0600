#pragma once

#include "tune/commands/verify/test_runs.hpp"
#include "tune/commands/verify/verify.hpp"

namespace tune {

/// Trains the first config beside other lanes, and compares that with the lone trial.
CheckOutcome check_lanes(TestRuns& runs);

}  // namespace tune
