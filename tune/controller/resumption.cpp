#include "tune/controller/resumption.hpp"

namespace tune {
namespace {

bool has_more_to_do(const TrialState& trial, const Experiment& experiment,
                    const ExperimentState& state) {
  if (!trial.end_reason || trial.end_reason == EndReason::time_budget) return true;
  // `stop` is asked first, so the scheduler has yet to have its say on that result.
  return trial.end_reason == EndReason::stop_condition &&
         !experiment.meets_stop(*trial.progress.last) &&
         std::holds_alternative<Continue>(experiment.scheduler->decide(trial, state));
}

}  // namespace

std::vector<TrialId> take_up_trials(const Experiment& experiment, Store& store,
                                    bool retry_errored) {
  using enum TrialStatus;
  const bool has_time = store.state().elapsed_s() < experiment.time_budget_s;
  std::vector<TrialId> waiting;
  for (const TrialState& trial : store.state().trials()) {
    const bool may_reopen = trial.status == terminated || (trial.status == error && retry_errored);
    if (trial.status == running) {
      store.record(TrialPaused{trial.id});
    } else if (may_reopen && has_more_to_do(trial, experiment, store.state())) {
      if (has_time) store.record(TrialReopened{trial.id});
    } else if (may_reopen && trial.status == error) {
      // Only its clean-up failed. Its training is whole, and is not thrown away to reach that
      // again.
      store.record(TrialEnded{.trial = trial.id, .reason = *trial.end_reason});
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
