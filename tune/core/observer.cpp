#include "tune/core/observer.hpp"

#include "tune/core/any_fact.hpp"
#include "tune/core/overloaded.hpp"

namespace tune {

void Observer::observe(const Fact& fact, const ExperimentState& state) {
  if (const auto& superseded = state.superseded()) on_results_superseded(*superseded, state);
  std::visit(
      Overloaded{[&](const ExperimentRecalled& each) { on_experiment_recalled(each, state); },
                 [&](const TrialCreated& each) { on_trial_created(each, state); },
                 [&](const TrialStarted& each) { on_trial_started(each, state); },
                 [&](const ResultReported& each) { on_result_reported(each, state); },
                 [&](const CheckpointCommitted& each) { on_checkpoint_committed(each, state); },
                 [&](const CheckpointDropped& each) { on_checkpoint_dropped(each, state); },
                 [&](const TrialPaused& each) { on_trial_paused(each, state); },
                 [&](const TrialExploited& each) { on_trial_exploited(each, state); },
                 [&](const TrialsWoken& each) { on_trials_woken(each, state); },
                 [&](const TrialEnded& each) { on_trial_ended(each, state); },
                 [&](const AttemptFailed& each) { on_attempt_failed(each, state); },
                 [&](const TrialReopened& each) { on_trial_reopened(each, state); },
                 [](const LimitReached&) {}, [](const WarningRaised&) {},
                 [](const NotationSeen&) {}},
      fact);
}

}  // namespace tune
