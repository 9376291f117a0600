#pragma once

#include "tune/core/experiment_state.hpp"
#include "tune/core/facts.hpp"

namespace tune {

/// Gets every fact of an experiment in order, each with the state after it. A resume replays the
/// journal from the start, so what an observer builds in these hooks needs no saving.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  virtual void on_experiment_recalled(const ExperimentRecalled&, const ExperimentState&) {}
  virtual void on_trial_created(const TrialCreated&, const ExperimentState&) {}
  virtual void on_trial_started(const TrialStarted&, const ExperimentState&) {}
  virtual void on_result_reported(const ResultReported&, const ExperimentState&) {}
  virtual void on_checkpoint_committed(const CheckpointCommitted&, const ExperimentState&) {}
  virtual void on_checkpoint_dropped(const CheckpointDropped&, const ExperimentState&) {}
  virtual void on_trial_paused(const TrialPaused&, const ExperimentState&) {}
  virtual void on_trial_exploited(const TrialExploited&, const ExperimentState&) {}
  virtual void on_trials_woken(const TrialsWoken&, const ExperimentState&) {}
  virtual void on_trial_ended(const TrialEnded&, const ExperimentState&) {}
  virtual void on_attempt_failed(const AttemptFailed&, const ExperimentState&) {}
  virtual void on_trial_reopened(const TrialReopened&, const ExperimentState&) {}
  /// Comes just before the hook of the fact that supersedes them. That is mostly a new result for
  /// the same iteration, after a retry or a resume.
  virtual void on_results_superseded(const ResultsSuperseded&, const ExperimentState&) {}

  /// Calls the hooks for `fact`.
  void observe(const Fact& fact, const ExperimentState& state);
};

}  // namespace tune
