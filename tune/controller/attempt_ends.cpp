// The controller's part in an attempt that reaches `max_t` or a `stop` condition, or returns.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "tune/controller/tune_controller.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

bool shares_a_name(const Json& metrics, const Json& other) {
  return std::ranges::any_of(leaves(metrics),
                             [&](const auto& leaf) { return find_path(other, leaf.first); });
}

}  // namespace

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

void TuneController::drop_late_result(Attempt& attempt, const Json& metrics) {
  const TrialState& trial = trial_of(attempt);
  const std::vector<std::string> limits = experiment_->limits_reached(*trial.progress.last);
  const std::string names = printable(fmt::to_string(fmt::join(limits, " and ")));
  if (attempt.began_at_limit) {
    // A loop that tests for its end after `report` does that, though it would not outlast a limit.
    callbacks_.warn(fmt::format(
        "trial {} was restored at {} and trained on, so the code after its loop did not run. Test "
        "trial.iteration at the top of the loop.",
        trial.id, names));
  } else if (!shares_a_name(metrics, trial.progress.last->metrics)) {
    // No further iteration, so the code that comes before this report still runs in later trials.
    if (!std::exchange(has_told_of_closing_report_, true)) {
      callbacks_.warn(fmt::format(
          "trial {} reported {} after {}, so it was stopped and that result dropped. To keep such "
          "values, return them from the function.",
          trial.id, to_excerpt(metrics), names));
    }
  } else if (may_finish(attempt)) {
    outlasted_.insert(limits.begin(), limits.end());
    callbacks_.warn(fmt::format(
        "trial {} trained on after {}, so it was stopped and that result dropped. Later trials are "
        "stopped right at that limit, and code after their loop does not run.",
        trial.id, names));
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

void TuneController::on_closing(Attempt& attempt, const protocol::Closing& closing) {
  const bool saves_after_loop = attempt.can_save && closing.has_summary.value_or(false) &&
                                policy_->wants_save_after_loop(trial_of(attempt), store_->state());
  attempt.verdict = LetReturn{saves_after_loop};
  if (saves_after_loop) {
    order_save(attempt);
  } else {
    save_then(attempt, attempt.verdict);
  }
}

// In `best = min(best, loss) … return {"loss": best}` the variable starts over at each resume.
Json TuneController::with_whole_best(const Attempt& attempt, Json summary) {
  const Objective& objective = store_->state().objective();
  const Progress& progress = trial_of(attempt).progress;
  const auto score = objective.score({.metrics = summary});
  if (!attempt.best || score != objective.score(*attempt.best) ||
      score == objective.score(*progress.scored) ||
      !objective.beats(*progress.best, attempt.best.get()))
    return summary;
  if (!std::exchange(has_told_of_partial_best_, true)) {
    callbacks_.warn(fmt::format(
        "trial {} returned the best \"{}\" since its last resume. Its best over all results is "
        "used instead. Track that variable, so that a resume restores it.",
        attempt.id.trial, printable(objective.metric)));
  }
  if (Json* value = find_path(summary, objective.metric))
    *value = progress.best->number(objective.metric).value();
  return summary;
}

void TuneController::on_finished(Attempt& attempt, const protocol::Finished& finished) {
  const TrialState& trial = trial_of(attempt);
  const Objective& objective = store_->state().objective();
  const bool is_running = trial.status == TrialStatus::running;
  // A clone that had no step left to take would speak of its donor's weights.
  auto summary = is_running && trial.has_own_weights() ? finished.summary : std::nullopt;
  // Beside reported scores it may be anything, such as their history.
  if (summary && !trial.progress.scored) {
    if (const auto offence = find_bad_metric({.metrics = *summary}, objective)) {
      expel(attempt, *offence);
      return;
    }
  }
  if (const auto failure = pool_->release(trial.id, finished)) {
    fail(attempt, *failure);
    return;
  }
  if (summary && objective.ranks_summaries) {
    summary = with_whole_best(attempt, std::move(*summary));
    sanity_.note_summary({.metrics = *summary});
  }
  if (is_running) {
    end_trial({.trial = trial.id, .reason = reason_to_end(attempt), .summary = summary});
    drop_surplus(trial.id);
  }
  retire(attempt);
}

}  // namespace tune
