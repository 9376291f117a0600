#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tune/core/json.hpp"

namespace tune {

/// What a trial reported at the end of one iteration.
struct Result {
  /// Counts from 1.
  std::int64_t iteration = 0;
  /// The trial's training time up to here, over all its attempts.
  double time_total_s = 0;
  Json metrics;
  /// True if the trainable can be saved at other results, but not at this one. It may be one that
  /// brings its own checkpoint every fifth epoch.
  bool lacks_checkpoint = false;

  /// The metric at `path`, or "training_iteration" or "time_total_s", if it is a number. A
  /// boolean is 0 or 1.
  [[nodiscard]] std::optional<double> number(std::string_view path) const;
  /// Whether the trainable has ended the trial with the metric "done".
  [[nodiscard]] bool is_done() const;
};

}  // namespace tune
