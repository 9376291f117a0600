#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "tune/controller/attempt.hpp"
#include "tune/core/scheduler.hpp"

namespace tune {

/// Shows a warning to the user.
using Warn = std::function<void(const std::string&)>;

/// An attempt's state machine, and what the controller notes beside it. Times are the loop's.
struct RunningAttempt {
  protocol::AttemptId id;
  attempt::State state;
  double launched_at = 0;
  /// When its worker got its latest order. Time-outs and an iteration's time count from here.
  double ordered_at = 0;
  /// When it was started, or last reported.
  double reported_at = 0;
  /// The trial's iteration when it began.
  std::int64_t first_iteration = 0;
  /// Whether its process was launched for it, and not reused.
  bool has_new_worker = false;
  bool has_reported = false;
  /// A scheduler's Save or Pause that waits for a result with a checkpoint.
  std::optional<Decision> deferred;
  /// As in Progress, of the results that it has reported itself.
  double peak_score = -HUGE_VAL;
};

}  // namespace tune
