#pragma once

#include <cstdint>
#include <optional>

#include "tune/core/experiment_state.hpp"

namespace tune {

/// What a trial got from a PBT exploit: a donor's checkpoint and a new config.
struct Inheritance {
  Config config;
  /// The clone's own progress at the exploit. `last` is never null.
  Progress progress;
  CheckpointName source;
  std::int64_t source_iteration = 0;
  /// The donor's own inheritance when it saved `source`, or null.
  const Inheritance* of_donor = nullptr;
  /// This trial's previous inheritance, or null.
  const Inheritance* previous = nullptr;

  [[nodiscard]] std::int64_t iteration() const { return progress.last->iteration; }
};

/// Where a trial's next attempt begins.
struct RestorePoint {
  std::optional<CheckpointName> checkpoint;
  /// The donor, if the checkpoint comes from `inheritance`.
  std::optional<TrialId> donor;
  const Inheritance* inheritance = nullptr;
  Progress progress;
};

}  // namespace tune
