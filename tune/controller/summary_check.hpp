#pragma once

#include <optional>

#include "tune/controller/running_attempt.hpp"
#include "tune/core/experiment_state.hpp"

namespace tune {

/// Corrects the summary of a function that was resumed. In `best = max(best, accuracy)` and then
/// `return {"accuracy": best}`, an untracked variable starts over at each resume, so the function
/// returns its best since then, or even the variable's initial value.
class SummaryCheck {
 public:
  explicit SummaryCheck(Warn warn) : warn_(std::move(warn)) {}

  /// The summary to record. Nothing if the trial's earlier summary should stay.
  std::optional<Json> corrected(const RunningAttempt& running, Json summary,
                                const ExperimentState& state);

 private:
  void warn_once(TrialId trial, const Objective& objective, std::string_view what,
                 std::string_view consequence);

  Warn warn_;
  bool has_warned_ = false;
};

}  // namespace tune
