#pragma once

#include "tune/core/trial_state.hpp"

namespace tune {

/// Whether a function has returned that score: as it is, rounded as in `round(best, 4)`, or worked
/// out again with another rounding error.
bool is_repeat(double returned, double score);

/// Gives the trial the metrics that its function has returned, and works out which iteration they
/// belong to. `return {"accuracy": best}` is not of the final weights, but of the result that
/// earned that score.
void set_summary(TrialState& trial, const Json& metrics, const Objective& objective);

}  // namespace tune
