#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "tune/core/config.hpp"
#include "tune/core/ids.hpp"
#include "tune/core/result.hpp"

// What can happen in an experiment. The journal is a list of these, and all state follows from it.

namespace tune {

struct TrialCreated {
  TrialId trial;
  Config config;
};

/// An attempt begins, from the trial's latest checkpoint or from nothing. The trial's results
/// after that point are superseded.
struct TrialStarted {
  TrialId trial;
  std::int64_t attempt = 0;
  std::optional<CheckpointId> checkpoint;
  /// The worker's process id and CUDA_VISIBLE_DEVICES.
  std::int64_t pid = 0;
  std::string gpus;
};

struct ResultReported {
  TrialId trial;
  Result result;
};

/// The trial's state at its latest result is safe on disk.
struct CheckpointCommitted {
  TrialId trial;
  CheckpointId checkpoint;
};

struct CheckpointDropped {
  TrialId trial;
  CheckpointId checkpoint;
};

/// The run ended before the trial did.
struct TrialPaused {
  TrialId trial;
};

enum class EndReason : std::uint8_t { finished, stop_condition, scheduler, time_budget };

/// It may come again for one trial, when a later run extends or retries it.
struct TrialEnded {
  TrialId trial;
  EndReason reason = EndReason::finished;
};

/// What follows a failure. A retry with a larger share of a GPU does not count to `max_failures`.
enum class Sequel : std::uint8_t { retry, retry_larger, give_up };

struct AttemptFailed {
  TrialId trial;
  std::string error;
  Sequel sequel = Sequel::give_up;
};

/// A trial that had ended or failed is to run again.
struct TrialReopened {
  TrialId trial;
};

using Fact = std::variant<TrialCreated, TrialStarted, ResultReported, CheckpointCommitted,
                          CheckpointDropped, TrialPaused, TrialEnded, AttemptFailed, TrialReopened>;

}  // namespace tune
