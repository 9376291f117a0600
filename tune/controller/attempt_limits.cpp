// The controller's part in an attempt that has reached `max_t` or a `stop` condition.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tune/controller/tune_controller.hpp"
#include "tune/core/text.hpp"

namespace tune {

// Letting a trainable that does not end there go on would waste an iteration in every trial.
bool TuneController::may_finish(const Attempt& attempt) const {
  return !attempt.is_endless &&
         std::ranges::any_of(
             experiment_->limits_reached(*trial_of(attempt).progress.last),
             [this](const std::string& limit) { return !outlasted_.contains(limit); });
}

EndReason TuneController::reason_to_end(const Attempt& attempt) const {
  const TrialState& trial = trial_of(attempt);
  if (!attempt.is_past_limit) return EndReason::finished;
  return experiment_->end_reason(trial.progress).value_or(EndReason::stop_condition);
}

void TuneController::drop_late_result(Attempt& attempt) {
  const TrialState& trial = trial_of(attempt);
  std::vector<std::string> limits = experiment_->limits_reached(*trial.progress.last);
  std::erase_if(limits,
                [this](const std::string& limit) { return !outlasted_.insert(limit).second; });
  if (!limits.empty()) {
    callbacks_.warn(fmt::format(
        "trial {} trained on after {}, so it was stopped and that result dropped. Later trials are "
        "stopped right at that limit, and code after their loop does not run.",
        trial.id, printable(fmt::to_string(fmt::join(limits, " and ")))));
  }
  attempt.verdict = reason_to_end(attempt);
  record_verdict(attempt);
  drop_surplus(trial.id);
  carry_out(attempt);
}

void TuneController::record_late_error(const Attempt& attempt, const std::string& error) {
  end_trial({.trial = attempt.id.trial, .reason = reason_to_end(attempt), .error = error});
  drop_surplus(attempt.id.trial);
}

}  // namespace tune
