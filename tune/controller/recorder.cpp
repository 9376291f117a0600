#include "tune/controller/recorder.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "tune/core/inheritance.hpp"

namespace tune {
namespace {

// error.txt has all of it.
std::string shortened(const std::string& error) { return error.substr(0, 2000); }

}  // namespace

void Recorder::record_start(RunningAttempt& running, Pool::Location location) {
  const ExperimentState& state = store_->state();
  const RestorePoint point = state.restore_point(state.trial(running.id.trial));
  TrialStarted started{.trial = running.id.trial,
                       .attempt = running.id.number,
                       .donor = point.donor,
                       .pid = location.pid,
                       .gpus = std::move(location.gpus),
                       .nodes = std::move(location.nodes)};
  if (point.checkpoint) started.checkpoint = point.checkpoint->id;
  store_->record(std::move(started));
  running.first_iteration = state.trial(running.id.trial).iteration();
}

std::optional<std::string> Recorder::record_result(RunningAttempt& running, Json metrics,
                                                   double seconds) {
  const TrialState& trial = store_->state().trial(running.id.trial);
  const Objective& objective = store_->state().objective();
  const double before_s = trial.progress.last ? trial.progress.last->time_total_s : 0;
  Result result{.iteration = trial.iteration() + 1,
                .time_total_s = std::round((before_s + seconds) * 1e6) / 1e6,
                .metrics = std::move(metrics),
                .lacks_checkpoint = running.state.has_checkpoint == false};
  if (auto complaint = find_bad_metric(result, objective)) return complaint;

  store_->record(ResultReported{.trial = trial.id, .result = std::move(result)});
  running.has_reported = true;
  // A comparison with NaN is false.
  if (const auto score = objective.score(*trial.progress.last); score > running.peak_score)
    running.peak_score = score.value();
  for (const std::string& warning : metric_check_->note_result(*trial.progress.last))
    warn_(warning);
  return std::nullopt;
}

// The order makes a kill between two lines harmless. An end comes before its checkpoint: resumed
// from that checkpoint without it, the trial would go a step too far. A pause comes after.
void Recorder::record_verdict(const RunningAttempt& running,
                              std::optional<CheckpointId> checkpoint) {
  using Next = attempt::Verdict::Next;
  const TrialId trial = running.id.trial;
  const attempt::Verdict& verdict = running.state.verdict;
  if (verdict.next == Next::stop) end_trial({.trial = trial, .reason = verdict.reason});
  if (checkpoint) {
    store_->record(CheckpointCommitted{
        .trial = trial, .checkpoint = *checkpoint, .is_after_loop = verdict.is_after_loop});
  }
  if (verdict.next == Next::pause) store_->record(TrialPaused{trial});
  drop_surplus_checkpoints(trial);
}

void Recorder::record_end(const TrialEnded& fact) {
  if (fact.summary && store_->state().objective().ranks_summaries)
    metric_check_->note_summary({.metrics = *fact.summary});
  end_trial(fact);
  drop_surplus_checkpoints(fact.trial);
}

void Recorder::record_pause(TrialId trial) {
  if (store_->state().trial(trial).status == TrialStatus::running)
    store_->record(TrialPaused{trial});
}

void Recorder::record_failure(TrialId trial, const std::string& error, RetryDecision decision,
                              std::optional<std::int64_t> lanes) {
  store_->record(AttemptFailed{
      .trial = trial, .error = shortened(error), .decision = decision, .lanes = lanes});
  drop_surplus_checkpoints(trial);
}

void Recorder::record_late_error(TrialId trial, const std::string& error, EndReason reason) {
  record_end({.trial = trial, .reason = reason, .error = shortened(error)});
}

void Recorder::write_error_file(const RunningAttempt& running, const attempt::Fail& fail) {
  store_->write_error(
      running.id.trial,
      fmt::format("Attempt {} failed while {}, after {} results:\n{}\n\n", running.id.number + 1,
                  attempt::activity(fail.phase),
                  store_->state().trial(running.id.trial).iteration(), fail.failure.with_output()));
}

void Recorder::drop_surplus_checkpoints(TrialId trial) {
  const ExperimentState& state = store_->state();
  for (const CheckpointName& name :
       policy_->surplus(state.trial(trial), state, *experiment_->scheduler))
    store_->drop(name);
}

void Recorder::end_trial(const TrialEnded& fact) {
  const bool had_ended = store_->state().trial(fact.trial).has_ended();
  store_->record(fact);
  if (!had_ended && !is_provisional(fact.reason))
    metric_check_->note_end(store_->state().trial(fact.trial), store_->state());
}

}  // namespace tune
