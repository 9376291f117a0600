#include "tune/controller/resumption.hpp"

namespace tune {
namespace {

bool has_more_to_do(const TrialState& trial, const Experiment& experiment,
                    const ExperimentState& state) {
  if (state.elapsed_s() >= experiment.time_budget_s) return false;
  if (trial.end_reason == EndReason::time_budget) return true;
  // `stop` is asked first, so the scheduler has yet to have its say on that result.
  return trial.end_reason == EndReason::stop_condition &&
         !experiment.meets_stop(*trial.progress.last) &&
         std::holds_alternative<Continue>(experiment.scheduler->decide(trial, state));
}

void retry(const TrialState& trial, Store& store) {
  // Only its clean-up failed. To reach that again, it must go back to before its last step.
  const Checkpoint* at_end = trial.checkpoint_at(trial.progress.last.get());
  if (trial.end_reason && at_end != nullptr) store.drop(trial.id, at_end->id);
  store.record(TrialReopened{trial.id});
}

}  // namespace

std::vector<TrialId> take_up_trials(const Experiment& experiment, Store& store,
                                    bool retry_errored) {
  using enum TrialStatus;
  std::vector<TrialId> waiting;
  for (const TrialState& trial : store.state().trials()) {
    if (trial.status == running) {
      store.record(TrialPaused{trial.id});
    } else if (trial.status == terminated && has_more_to_do(trial, experiment, store.state())) {
      store.record(TrialReopened{trial.id});
    } else if (trial.status == error && retry_errored) {
      retry(trial, store);
    }
    if (trial.status != pending && trial.status != paused) continue;

    // With a lowered `stop`, it may be there already.
    if (trial.checkpoint_at(trial.progress.last.get()) != nullptr &&
        experiment.meets_stop(*trial.progress.last)) {
      store.record(TrialEnded{.trial = trial.id, .reason = EndReason::stop_condition});
    } else {
      waiting.push_back(trial.id);
    }
  }
  return waiting;
}

}  // namespace tune
