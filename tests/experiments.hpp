#pragma once

#include <string>
#include <vector>

#include "tune/config/config_text.hpp"
#include "tune/config/experiment_reader.hpp"
#include "tune/core/any_fact.hpp"
#include "tune/core/inheritance.hpp"
#include "tune/schedulers.hpp"
#include "tune/searchers.hpp"

namespace tune::test {

/// The experiment with these members besides the three that are required.
inline Experiment experiment_with(const std::string& members) {
  Registry registry;
  add_searchers(registry);
  add_schedulers(registry);
  registry.trainables["noop"] = "/noop";
  Json document{{"trainable", "noop"}, {"metric", "score"}, {"mode", "max"}};
  document.update(parse_config_text('{' + members + '}'));
  return read_experiment(Spec(document, "/", "test.json"), registry);
}

/// The configs of its first trials, or of all.
inline std::vector<Json> configs_of(const Experiment& experiment, std::int64_t most = countless) {
  const ExperimentState state(experiment.problem.objective);
  std::vector<Json> configs;
  for (TrialId trial; trial.value < std::min(most, experiment.max_trials); ++trial.value) {
    configs.push_back(std::get<Config>(experiment.searcher->suggest(trial, state)).json());
  }
  return configs;
}

/// Makes up an experiment's facts by hand, for one observer.
class Chronicle {
 public:
  Chronicle(const Experiment& experiment, Observer& observer)
      : state_(experiment.problem.objective), observer_(&observer) {}

  [[nodiscard]] const ExperimentState& state() const { return state_; }

  /// From now on, in place of the observer before.
  void tell(Observer& observer) { observer_ = &observer; }

  void record(const Fact& fact) {
    state_.apply(fact, 0);
    observer_->observe(fact, state_);
  }

  const TrialState& start_new(Config config = {}) {
    const TrialId trial{std::ssize(state_.trials())};
    record(TrialCreated{.trial = trial, .config = std::move(config)});
    record(TrialStarted{.trial = trial});
    return state_.trial(trial);
  }

  /// As after a kill.
  void restart(const TrialState& trial) {
    record(TrialPaused{trial.id});
    start(trial);
  }

  void start(const TrialState& trial) {
    const RestorePoint point = state_.restore_point(trial);
    TrialStarted started{.trial = trial.id, .attempt = trial.attempts, .donor = point.donor};
    if (point.checkpoint) started.checkpoint = point.checkpoint->id;
    record(started);
  }

  void report(const TrialState& trial, Json metrics, double time_total_s = 0) {
    record(ResultReported{.trial = trial.id,
                          .result = {.iteration = trial.iteration() + 1,
                                     .time_total_s = time_total_s,
                                     .metrics = std::move(metrics)}});
  }

  void save(const TrialState& trial) {
    record(CheckpointCommitted{.trial = trial.id, .checkpoint = trial.next_checkpoint});
  }

 private:
  ExperimentState state_;
  Observer* observer_;
};

}  // namespace tune::test
