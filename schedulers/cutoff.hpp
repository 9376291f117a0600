#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include "tune/core/rating.hpp"

namespace tune {

/// `score` as it ranks: a NaN counts as minus infinity.
double rank_value(double score);

/// The point `fraction` of the way from `low` to `high`, either of which may be infinite.
double interpolate(double low, double high, double fraction);

/// Whether `score` is below `cutoff` by more than the rounding of the sums that gave the cutoff.
bool is_strictly_worse(double score, double cutoff);

/// The interpolated quantile that leaves the best 1/`reduction_factor` of a changing set of values
/// above it. Each call takes logarithmic time.
class RunningCutoff {
 public:
  explicit RunningCutoff(double reduction_factor) : reduction_factor_(reduction_factor) {}

  void insert(double value);
  /// `value` must be in the set.
  void erase(double value);
  /// Minus infinity while the set is empty.
  [[nodiscard]] double cutoff() const;

 private:
  [[nodiscard]] double position() const;
  void rebalance();

  double reduction_factor_;
  // The cutoff lies between the last of `lower_` and the first of `upper_`.
  std::multiset<double> lower_;
  std::multiset<double> upper_;
};

/// The ratings at one rung of ASHA.
class RungScores {
 public:
  explicit RungScores(double reduction_factor)
      : reduction_factor_(reduction_factor), scores_(reduction_factor) {}

  void insert(const Rating& rating);
  /// `rating` must be among them.
  void erase(const Rating& rating);
  /// Whether its merit is below the cutoff of theirs. Unless all are scalar, that takes a sort, and
  /// only the latest 500 count.
  [[nodiscard]] bool is_below_cutoff(const Rating& rating) const;

 private:
  double reduction_factor_;
  std::vector<Rating> ratings_;
  std::int64_t unscalar_ = 0;
  RunningCutoff scores_;
};

}  // namespace tune
