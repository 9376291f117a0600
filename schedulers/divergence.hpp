#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

#include "tune/core/ids.hpp"

namespace tune {

/// Tells a trial that has diverged from one that reports NaN or infinity between its evaluations.
class Divergence {
 public:
  /// Takes each score of each trial. If that has now had no finite one for longer than any trial
  /// has ever taken to report its next, returns the iteration of its last finite one, or 0.
  std::optional<std::int64_t> note(TrialId trial, std::int64_t iteration, bool is_finite) {
    std::int64_t& last_finite = last_finite_[trial];
    const std::int64_t gap = iteration - last_finite;
    if (!is_finite)
      return longest_gap_ > 0 && gap > longest_gap_ ? std::optional(last_finite) : std::nullopt;
    longest_gap_ = std::max(longest_gap_, gap);
    last_finite = iteration;
    return std::nullopt;
  }

 private:
  std::map<TrialId, std::int64_t> last_finite_;
  // In iterations, up to a finite score. It is 0 until there has been one.
  std::int64_t longest_gap_ = 0;
};

}  // namespace tune
