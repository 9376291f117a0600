#pragma once

#include <string>

#include "tune/core/observer.hpp"
#include "tune/store/experiment_dir.hpp"

namespace tune {

/// An experiment directory as it stood when it was read, which may be while it runs.
struct Snapshot {
  ExperimentDir dir;
  std::string name;
  bool is_live;
  ExperimentState state;

  /// A trial that was running when its controller died is paused.
  [[nodiscard]] TrialStatus status_of(const TrialState& trial) const {
    return trial.status == TrialStatus::running && !is_live ? TrialStatus::paused : trial.status;
  }
};

/// Changes nothing. `observer`, if given, hears each fact. Throws a UsageError.
Snapshot read_snapshot(const ExperimentDir& dir, Observer* observer = nullptr);

}  // namespace tune
