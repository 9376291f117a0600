#pragma once

#include <optional>

#include "tune/controller/running_attempt.hpp"
#include "tune/core/any_fact.hpp"
#include "tune/core/experiment_state.hpp"

namespace tune {

struct CheckedSummary {
  /// What to record. Nothing if the trial's earlier summary should stay.
  std::optional<Json> summary;
  std::optional<WarningRaised> warning;
};

/// Corrects the summary of a function that was resumed. In `best = max(best, accuracy)` and then
/// `return {"accuracy": best}`, an untracked variable starts over at each resume, so the function
/// returns its best since then, or even the variable's initial value.
CheckedSummary check_summary(const RunningAttempt& running, Json summary,
                             const ExperimentState& state);

}  // namespace tune
