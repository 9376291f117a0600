#pragma once

#include <string>

#include "tune/core/observer.hpp"
#include "tune/store/experiment_dir.hpp"
#include "tune/store/journal.hpp"

namespace tune {

/// An experiment directory as it stood when it was read, which may be while it runs.
struct Snapshot {
  ExperimentDir dir;
  /// The resolved config.
  Json config;
  bool is_live = false;
  ExperimentState state;
  JournalEnd end;

  [[nodiscard]] std::string name() const { return config.at("name"); }

  /// Waits a moment, and reads on. `observer` hears the new facts.
  void await_more(Observer& observer);

  /// A trial that was running when its controller died is paused.
  [[nodiscard]] TrialStatus status_of(const TrialState& trial) const {
    return trial.status == TrialStatus::running && !is_live ? TrialStatus::paused : trial.status;
  }
};

/// Changes nothing. `observer`, if given, hears each fact. `goal` takes the place of the config's
/// objectives. Throws a UsageError.
Snapshot read_snapshot(const ExperimentDir& dir, Observer* observer = nullptr,
                       const std::optional<Goal>& goal = {});

}  // namespace tune
