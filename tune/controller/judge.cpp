#include "tune/controller/judge.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "tune/core/json_text.hpp"
#include "tune/core/rerun.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

using attempt::Verdict;
using Next = Verdict::Next;
using Occasion = CheckpointPolicy::Occasion;

bool shares_a_name(const Json& metrics, const Json& other) {
  return std::ranges::any_of(leaves(metrics),
                             [&](const auto& leaf) { return find_path(other, leaf.first); });
}

}  // namespace

Verdict Judge::after_result(RunningAttempt& running, Circumstances now) {
  const auto [must_pause, is_last, is_stopped] = now;
  const TrialState& trial = trial_of(running);
  const auto end = [&](Next next, EndReason reason) {
    return with_save(running, ending(running, next, reason), Occasion::ending);
  };
  if (trial.progress.last->is_done()) return end(Next::stop, EndReason::finished);
  const auto reason = experiment_->end_reason(trial);
  // Before `stop`, which a resume may raise.
  if (is_stopped && reason != EndReason::max_t) return end(Next::stop, EndReason::stopper);
  if (reason) return end(may_finish(running) ? Next::finish : Next::stop, *reason);

  const Decision decision = consult_scheduler(running);
  if (std::holds_alternative<Stop>(decision)) return end(Next::stop, EndReason::scheduler);
  if (trial.progress.last->lacks_checkpoint) return {};
  const bool is_continue = std::holds_alternative<Continue>(decision);
  has_found_missing_state_ |=
      !running.state.can_save && (experiment_->problem.scheduler.needs_checkpoints || !is_continue);
  // A rerun's next part follows even if the function would end here, as its donor's did.
  if (must_pause || has_found_missing_state_ || (trial.rerun && !is_continue))
    return with_save(running, {.next = Next::pause}, Occasion::needed);

  const auto* pause = std::get_if<Pause>(&decision);
  if (is_continue) return with_save(running, {}, is_last ? Occasion::ending : Occasion::going_on);
  if (pause == nullptr || is_last) return with_save(running, {}, Occasion::needed);
  // With no `stop`, the trainable ends by itself, and any result may be its last.
  const bool needs_save = pause->saves || experiment_->stop.empty();
  Verdict verdict =
      with_save(running, {.next = Next::pause}, needs_save ? Occasion::needed : Occasion::going_on);
  if (verdict.save) verdict.save->pausing = true;
  return verdict;
}

Decision Judge::consult_scheduler(RunningAttempt& running) {
  const TrialState& trial = trial_of(running);
  Scheduler& scheduler = *experiment_->scheduler;
  const bool can_pause = running.state.can_save && experiment_->trainable.may_pause();
  const Decision decision = can_pause ? scheduler.decide(trial, store_->state())
                                      : scheduler.decide_unsaved(trial, store_->state());
  if (std::holds_alternative<Stop>(decision)) return decision;
  const bool is_deferred_stronger =
      running.deferred && running.deferred->index() > decision.index();
  const Decision due = is_deferred_stronger ? *running.deferred : decision;
  running.deferred = trial.progress.last->lacks_checkpoint ? std::optional(due) : std::nullopt;
  return due;
}

Verdict Judge::after_late_result(const RunningAttempt& running, const Json& metrics) {
  const TrialState& trial = trial_of(running);
  // A rerun's limit is seldom where its loop ends.
  if (trial.rerun) {
    if (trial.rerun->is_retraining() && !running.state.can_save)
      guards_->on_retraining_overran(trial);
    return ending(running, Next::stop, reason_to_end(running));
  }
  const std::vector<std::string> limits = experiment_->limits_reached(trial);
  const std::string names = printable(fmt::to_string(fmt::join(limits, " and ")));
  if (running.began_at_limit) {
    // A loop that tests for its end after `report` does this, though it would not overrun a limit.
    warn_(fmt::format(
        "trial {} was restored at {} and trained on, so the code after its loop did not run. Test "
        "trial.iteration at the top of the loop.",
        trial.id, names));
  } else if (!shares_a_name(metrics, trial.progress.last->metrics)) {
    // No further iteration, so the code that comes before this report still runs in later trials.
    if (!std::exchange(has_warned_of_closing_report_, true)) {
      warn_(fmt::format(
          "trial {} reported {} after {}, so it was stopped and that result dropped. To keep such "
          "values, return them from the function.",
          trial.id, to_excerpt(metrics), names));
    }
  } else if (may_finish(running)) {
    overrun_limits_.insert(limits.begin(), limits.end());
    warn_(fmt::format(
        "trial {} trained on after {}, so it was stopped and that result dropped. Later trials are "
        "stopped right at that limit, and code after their loop does not run.",
        trial.id, names));
  }
  return ending(running, Next::stop, reason_to_end(running));
}

// Journalled, since `tune best --save` must not take the trial's files for that result's.
Verdict Judge::before_return(const RunningAttempt& running, bool has_summary) const {
  Verdict verdict = ending(running, Next::let_return);
  verdict.is_after_loop = running.state.can_save && has_summary &&
                          policy_->wants_save_after_loop(
                              trial_of(running), running.state.can_save_now(), store_->state());
  if (!verdict.is_after_loop) return with_save(running, std::move(verdict), Occasion::ending);
  verdict.save = save_order(running);
  return verdict;
}

EndReason Judge::reason_to_end(const RunningAttempt& running) const {
  if (!running.state.is_past_limit) return EndReason::finished;
  return experiment_->end_reason(trial_of(running)).value_or(EndReason::stop_condition);
}

Verdict Judge::with_save(const RunningAttempt& running, Verdict verdict, Occasion occasion) const {
  if (occasion == Occasion::going_on && running.state.has_checkpoint) occasion = Occasion::brought;
  if (running.state.can_save_now() &&
      policy_->wants_save(trial_of(running), occasion, store_->state()))
    verdict.save = save_order(running);
  return verdict;
}

Verdict Judge::ending(const RunningAttempt& running, Next next, EndReason reason) const {
  const Result* last = trial_of(running).progress.last.get();
  return {.next = next,
          .reason = reason,
          .is_at_limit = !running.state.is_endless && last != nullptr &&
                         !experiment_->limits_reached(trial_of(running)).empty()};
}

protocol::Save Judge::save_order(const RunningAttempt& running) const {
  return {.dir = store_->staging(running.id.trial, running.id.number)};
}

// Letting a trainable go on that does not end at the limit would waste an iteration in every trial.
bool Judge::may_finish(const RunningAttempt& running) const {
  const TrialState& trial = trial_of(running);
  if (trial.rerun && trial.rerun->limit && !trial.rerun->is_to_summary) return false;
  return !running.state.is_endless &&
         std::ranges::any_of(experiment_->limits_reached(trial), [this](const std::string& limit) {
           return !overrun_limits_.contains(limit);
         });
}

}  // namespace tune
