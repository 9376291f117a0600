#pragma once

#include <functional>
#include <map>

#include "tune/config/experiment.hpp"
#include "tune/controller/running_attempt.hpp"
#include "tune/store/store.hpp"

namespace tune {

/// Chooses where an attempt starts: from the trial's latest checkpoint that is not damaged, or else
/// from the beginning.
class StartChooser {
 public:
  /// Gets a StartChosen, or a Rejected if the trial's checkpoints are unreadable or keep changing.
  using Callback = std::function<void(attempt::Event)>;

  StartChooser(const Experiment& experiment, Store& store, Warn warn)
      : experiment_(&experiment), store_(&store), warn_(std::move(warn)) {}

  /// Answers at once if there is no checkpoint to read. Otherwise it calls `later` from the loop.
  attempt::Answer choose(TrialId trial, const Callback& later);

 private:
  attempt::Answer on_defect(TrialId trial, CheckpointName name, const Store::Defect& defect,
                            const Callback& later);
  [[nodiscard]] attempt::StartChosen start_of(const TrialState& trial) const;

  const Experiment* experiment_;
  Store* store_;
  Warn warn_;
  // For each trial that has had a damaged checkpoint, the first one that it saved after that.
  std::map<TrialId, CheckpointId> saved_since_damage_;
};

/// How an attempt of the trial starts from `point`.
protocol::Start start_of(const TrialState& trial, const RestorePoint& point,
                         const Experiment& experiment, const ExperimentDir& dir);

}  // namespace tune
