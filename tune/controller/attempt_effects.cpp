// How the TuneController performs each effect of attempt.hpp.

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "tune/controller/notation_check.hpp"
#include "tune/controller/summary_check.hpp"
#include "tune/controller/tune_controller.hpp"
#include "tune/controller/until.hpp"
#include "tune/core/descriptor.hpp"

namespace tune {

using attempt::Answer;
using Next = attempt::Verdict::Next;

namespace {

// Another trial has returned after as many results. Letting this one go on then costs no iteration.
bool is_about_to_return(const TrialState& trial, const ExperimentState& state) {
  return !trial.rerun && std::ranges::any_of(state.trials(), [&](const TrialState& other) {
    return other.end_reason == EndReason::finished && other.iteration() == trial.iteration();
  });
}

}  // namespace

void TuneController::feed(RunningAttempt& running, attempt::Event event) {
  attempt::feed(running.state, std::move(event), [&](auto&& effect) {
    return this->perform(running, std::forward<decltype(effect)>(effect));
  });
  if (running.state.phase != attempt::Phase::ended) return;
  warnings_.on_attempt_ended(running.id.trial);
  attempts_.erase(running.id.trial);
}

Answer TuneController::perform(RunningAttempt& running, attempt::ChooseStart /*effect*/) {
  if (phase_ != Phase::running) return attempt::Cancelled{};
  return start_chooser_.choose(running.id.trial, [this, trial = running.id.trial](auto answer) {
    on_event(trial, phase_ == Phase::running ? std::move(answer) : attempt::Cancelled{});
  });
}

Answer TuneController::perform(RunningAttempt& running, attempt::RecordStart /*effect*/) {
  if (running.has_new_worker) startup_failures_.note_worker_started();
  running.reported_at = loop_->now();
  recorder_.record_start(running, pool_->location(running.id));
  return {};
}

Answer TuneController::perform(RunningAttempt& running, attempt::Send effect) {
  store_->flush();
  running.ordered_at = loop_->now();
  if (experiment_->trainable.has_until()) {
    attempt::set_until(effect.order,
                       next_until(*experiment_, store_->state().trial(running.id.trial)));
  }
  pool_->send(running.id, std::move(effect.order));
  return {};
}

Answer TuneController::perform(RunningAttempt& running, attempt::JudgeResult effect) {
  const NotationFindings notation = check_notation(effect.report, store_->state());
  if (notation.error) {
    stop({.ending = Ending::failed, .error = *notation.error});
    return attempt::Cancelled{};
  }
  for (const NotationSeen& news : notation.news) store_->record(news);
  // The worker's own figure leaves out `cached`, but includes a suspension.
  const double now = loop_->now();
  const double seconds = std::min(effect.report.seconds.value_or(now - running.ordered_at),
                                  now - std::exchange(running.reported_at, now));
  if (auto complaint = recorder_.record_result(running, std::move(effect.report.metrics), seconds))
    return attempt::Rejected{std::move(*complaint)};
  const bool is_last = effect.report.is_last;
  if (!driver_->judges_results()) return judge_result(running, {.is_last = is_last});
  // Only this attempt waits for the answer.
  store_->flush();
  const auto take = [this, trial = running.id.trial, is_last](std::optional<bool> is_stopped) {
    const auto found = attempts_.find(trial);
    if (found == attempts_.end()) return;  // a second interrupt has cancelled it
    if (!is_stopped) {
      // A checkpoint here would carry the trial past a result that its stopper never saw.
      on_event(trial, attempt::Cancelled{});
      return;
    }
    on_event(trial, judge_result(found->second, {.is_last = is_last, .is_stopped = *is_stopped}));
  };
  driver_->ask_about_result(store_->state().trial(running.id.trial), take);
  return {};
}

attempt::Verdict TuneController::judge_result(RunningAttempt& running, Judge::ResultContext now) {
  const TrialState& trial = store_->state().trial(running.id.trial);
  now.is_over_budget = trial.iteration() == trial.result_count() && is_budget_taken() &&
                       !is_about_to_return(trial, store_->state());
  // It has got past the iteration at which its stack failed, if one did.
  const bool takes_any_stack = has_lanes() && !running.state.held_failure && !trial.most_lanes;
  if (takes_any_stack) pool_->allow_all_lanes(running.id);
  now.must_pause = phase_ != Phase::running || (takes_any_stack && must_free_its_lane(running));
  attempt::Verdict verdict = judge_.after_result(running, now);
  // Before its checkpoint: resumed from that, the trial must run the code after its loop.
  if (verdict.next == Next::finish) store_->record(LimitReached{running.id.trial});
  return verdict;
}

Answer TuneController::perform(RunningAttempt& running, const attempt::JudgeLateResult& effect) {
  auto [verdict, warning, notice] = judge_.after_late_result(running, effect.metrics);
  if (warning) warnings_.raise(*warning);
  if (notice) callbacks_.warn(*notice);
  return std::move(verdict);
}

Answer TuneController::perform(RunningAttempt& running, attempt::JudgeReturn effect) {
  return judge_.before_return(running, effect.has_summary);
}

Answer TuneController::perform(RunningAttempt& running, attempt::RecordVerdict /*effect*/) {
  record_verdict(running, std::nullopt);
  return {};
}

// Seal the folder, journal it with the verdict, sync the journal, and only then answer.
Answer TuneController::perform(RunningAttempt& running, attempt::CommitSave effect) {
  const TrialId trial = running.id.trial;
  // A trainable may not notice that its writes failed.
  if (store_->is_disk_full()) {
    store_->discard_unsealed(trial, running.id.number);
    throw_disk_full(trial);
  }
  const double saving_since = effect.is_last ? loop_->now() : running.ordered_at;
  store_->seal(trial, running.id.number, [this, trial, saving_since](const Sealed& sealed) {
    if (const auto* bad = std::get_if<BadSave>(&sealed)) {
      on_event(trial, attempt::Rejected{bad->problem});
      return;
    }
    record_verdict(attempts_.at(trial), std::get<CheckpointId>(sealed));
    store_->sync([this, trial, saving_since] {
      policy_->count_saving(loop_->now() - saving_since);
      on_event(trial, attempt::SaveCommitted{});
    });
  });
  return {};
}

Answer TuneController::perform(RunningAttempt& running, attempt::DiscardSave /*effect*/) {
  store_->discard_unsealed(running.id.trial, running.id.number);
  return {};
}

Answer TuneController::perform(RunningAttempt& running, const attempt::KillWorker& effect) {
  return attempt::WorkerFailed{pool_->kill_worker(running.id, effect.blamed, effect.reason)};
}

Answer TuneController::perform(RunningAttempt& running, attempt::Complete effect) {
  const TrialState& trial = store_->state().trial(running.id.trial);
  const Objective& objective = store_->state().objective();
  // Otherwise it was paused or stopped, and that is in the journal already.
  const bool has_returned = trial.status == TrialStatus::running;
  std::optional<Json> summary;
  // A clone that had no step left to take would speak of its donor's weights.
  if (has_returned && trial.has_own_weights()) summary = std::move(effect.finished.summary);
  // Beside reported scores, the metric in a summary may be anything, such as their history.
  if (summary && !trial.progress.measured) {
    if (const auto complaint = find_bad_metric({.metrics = *summary}, objective)) {
      Failure failure = pool_->kill_worker(running.id, FailureKind::trial, *complaint);
      return perform(
          running, attempt::Fail{.failure = std::move(failure), .phase = attempt::Phase::training});
    }
  }
  pool_->release(running.id, effect.finished);
  if (summary) {
    CheckedSummary checked = check_summary(running, std::move(*summary), store_->state());
    if (checked.warning) warnings_.raise(*checked.warning);
    summary = std::move(checked.summary);
  }
  if (has_returned) {
    recorder_.record_end({.trial = trial.id,
                          .reason = judge_.reason_to_end(running),
                          .summary = std::move(summary)});
  }
  if (const auto cured = fresh_retries_.note_success(trial)) warnings_.on_leak(trial.id, *cured);
  warnings_.on_attempt_completed(running, effect.finished);
  streak_.note_success();
  queue_.forget_failures(trial.id);
  requeue(trial.id, Turn::last);
  return {};
}

Answer TuneController::perform(RunningAttempt& running, const attempt::Fail& effect) {
  const TrialState& trial = store_->state().trial(running.id.trial);
  const Failure& failure = effect.failure;
  const bool was_cleaning_up = effect.phase == attempt::Phase::cleaning_up;
  const FailureRule rule = rule_for(
      failure.kind, {.is_run_interrupted = was_interrupted_,
                     .is_paused = was_cleaning_up && running.state.verdict.next == Next::pause,
                     .is_past_limit = running.state.is_past_limit,
                     .has_ended = trial.end_reason.has_value(),
                     .may_be_leak = fresh_retries_.is_worth_trying(trial.id, failure),
                     .has_retries_left = trial.failures < experiment_->max_failures});
  const bool was_running = trial.status == TrialStatus::running;
  charge(running, effect, rule.cost);
  if (was_running && !trial.has_ended()) planner_.offer_to_scheduler(trial.id);
  requeue(trial.id, rule.turn);

  if (failure.kind == FailureKind::config) stop({.ending = Ending::failed, .error = failure.error});
  if (experiment_->fail_fast && trial.status == TrialStatus::error) {
    stop({.ending = Ending::failed,
          .error = fmt::format("trial {} has failed, and fail_fast is set.", trial.id)});
  }
  if (failure.kind == FailureKind::node) announce_concurrency();
  if (failure.kind == FailureKind::startup &&
      startup_failures_.note_failed_start(running.launched_at, loop_->now())) {
    stop({.ending = Ending::failed,
          .error = "no worker has started in three tries: " + failure.with_output()});
  }
  return {};
}

Answer TuneController::perform(RunningAttempt& running, attempt::Cancel /*effect*/) {
  recorder_.record_pause(running.id.trial);
  if (running.has_reported) queue_.forget_failures(running.id.trial);
  requeue(running.id.trial, Turn::first);
  return {};
}

void TuneController::record_verdict(const RunningAttempt& running,
                                    std::optional<CheckpointId> checkpoint) {
  recorder_.record_verdict(running, checkpoint);
  if (running.state.verdict.next == Next::pause) planner_.offer_to_scheduler(running.id.trial);
}

void TuneController::charge(const RunningAttempt& running, const attempt::Fail& fail,
                            FailureRule::Cost cost) {
  using enum FailureRule::Cost;
  const TrialState& trial = store_->state().trial(running.id.trial);
  const std::string& error = fail.failure.error;
  if (cost == the_run) throw_disk_full(trial.id);
  if (cost == nothing) {
    recorder_.record_pause(trial.id);
    return;
  }
  if (cost != smaller_stack) recorder_.write_error_file(running, fail);
  if (cost == error_shown) {
    recorder_.record_late_error(trial.id, error, judge_.reason_to_end(running));
  } else if (cost == larger_share) {
    recorder_.record_failure(trial.id, error, RetryDecision::retry_larger);
  } else if (cost == smaller_stack) {
    recorder_.record_failure(trial.id, error, RetryDecision::retry_split, fail.failure.lanes);
    warnings_.on_stack_failed(fail.failure);
  } else if (cost == new_worker) {
    pool_->dismiss_worker_of(running.id);
    fresh_retries_.note_retry(trial, fail.failure);
    recorder_.record_failure(trial.id, error, RetryDecision::retry_fresh);
  } else {
    fresh_retries_.note_failure(trial, fail.failure);
    // A long trial that crashes now and then, but gets further each time, is no sign of a broken
    // run.
    if (queue_.count_failure(trial, error)) streak_.note_success();
    streak_.note_failure(trial.id, error, running.launched_at);
    recorder_.record_failure(trial.id, error,
                             cost == one_retry ? RetryDecision::retry : RetryDecision::give_up);
  }
}

void TuneController::requeue(TrialId trial, Turn turn) {
  queue_.put_back(trial, store_->state().trial(trial).has_ended() ? Turn::never : turn,
                  loop_->now());
}

void TuneController::throw_disk_full(TrialId trial) const {
  throw SystemError("write to " + store_->dir().trial(trial).string(), ENOSPC);
}

}  // namespace tune
