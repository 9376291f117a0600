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

Verdict Judge::after_result(RunningAttempt& running, ResultContext now) {
  now.must_pause |= now.is_over_budget;
  Verdict verdict = regardless_of_budget(running, now);
  // It could only pause at a later result, or start over.
  if (now.is_over_budget && !running.state.can_save_now() &&
      (verdict.next == Next::train || verdict.next == Next::pause))
    return {.next = Next::stop, .reason = EndReason::iteration_budget};
  return verdict;
}

Verdict Judge::regardless_of_budget(RunningAttempt& running, ResultContext now) {
  const TrialState& trial = trial_of(running);
  const auto end = [&](Next next, EndReason reason) {
    return with_save(running, ending(running, next, reason), Occasion::ending);
  };
  if (trial.progress.last->is_done()) return end(Next::stop, EndReason::finished);
  const auto reason = experiment_->end_reason(trial);
  // Before `stop`, which a resume may raise.
  if (now.is_stopped && reason != EndReason::max_t) return end(Next::stop, EndReason::stopper);
  if (reason) return end(may_finish(running) ? Next::finish : Next::stop, *reason);

  const Decision decision = scheduler_decision(running);
  if (std::holds_alternative<Stop>(decision)) return end(Next::stop, EndReason::scheduler);
  if (trial.progress.last->lacks_checkpoint) return {};
  const bool is_continue = std::holds_alternative<Continue>(decision);
  has_found_missing_state_ |=
      !running.state.can_save && (experiment_->problem.scheduler.needs_checkpoints || !is_continue);
  // A rerun's next part follows even if the function would end here, as its donor's did.
  if (now.must_pause || has_found_missing_state_ || (trial.rerun && !is_continue))
    return with_save(running, {.next = Next::pause}, Occasion::needed);

  const auto* pause = std::get_if<Pause>(&decision);
  if (is_continue)
    return with_save(running, {}, now.is_last ? Occasion::ending : Occasion::going_on);
  if (pause == nullptr || now.is_last) return with_save(running, {}, Occasion::needed);
  // With no `stop`, the trainable ends by itself, and any result may be its last.
  const bool needs_save = pause->saves || experiment_->stop.empty();
  Verdict verdict =
      with_save(running, {.next = Next::pause}, needs_save ? Occasion::needed : Occasion::going_on);
  if (verdict.save) verdict.save->pausing = true;
  return verdict;
}

Decision Judge::scheduler_decision(RunningAttempt& running) {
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

Judge::LateVerdict Judge::after_late_result(const RunningAttempt& running, const Json& metrics) {
  const TrialState& trial = trial_of(running);
  const Verdict stop = ending(running, Next::stop, reason_to_end(running));
  const auto stop_and_warn = [&](const char* topic, std::string text) {
    return LateVerdict{.verdict = stop,
                       .warning = WarningRaised{.topic = topic, .text = std::move(text)}};
  };
  // A rerun's limit is seldom where its loop ends.
  if (trial.rerun) {
    if (!trial.rerun->is_retraining() || running.state.can_save) return {.verdict = stop};
    // `tune best --save` looks for this topic: the trial's files may be of a later iteration.
    return stop_and_warn(
        overrun_topic,
        fmt::format(
            "the trainable has no checkpoint at iteration {}, and trained on, so it was stopped. "
            "The "
            "code after its loop may not have run, and any file that it wrote may be of a later "
            "iteration. Track its state, or let it end with stop=null.",
            trial.iteration()));
  }
  const std::vector<std::string> limits = experiment_->limits_reached(trial);
  const std::string names = printable(fmt::to_string(fmt::join(limits, " and ")));
  if (!running.has_reported) {
    // A loop that tests for its end after `report` does this, though it would not overrun a limit.
    return stop_and_warn("restored_at_limit",
                         fmt::format("trial {} was restored at {} and trained on, so the code "
                                     "after its loop did not run. Test "
                                     "trial.iteration at the top of the loop.",
                                     trial.id, names));
  }
  if (!shares_a_name(metrics, trial.progress.last->metrics)) {
    // No further iteration, so the code that comes before this report still runs in later trials.
    return stop_and_warn("report_after_limit",
                         fmt::format("trial {} reported {} after {}, so it was stopped and that "
                                     "result dropped. To keep such "
                                     "values, return them from the function.",
                                     trial.id, to_excerpt(metrics), names));
  }
  if (!may_finish(running)) return {.verdict = stop};  // another trial has shown it since
  overrun_limits_.insert(limits.begin(), limits.end());
  return {
      .verdict = stop,
      .notice = fmt::format("trial {} trained on after {}, so it was stopped and that result "
                            "dropped. Later trials are "
                            "stopped right at that limit, and code after their loop does not run.",
                            trial.id, names)};
}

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
  if (trial.rerun && trial.rerun->limit && !trial.rerun->is_to_end) return false;
  return !running.state.is_endless &&
         std::ranges::any_of(experiment_->limits_reached(trial), [this](const std::string& limit) {
           return !overrun_limits_.contains(limit);
         });
}

}  // namespace tune
