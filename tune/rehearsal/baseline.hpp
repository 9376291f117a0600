#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tune/core/result.hpp"

namespace tune {

/// The results of one run, in order.
using Curve = std::vector<Result>;

/// How far a run lies from a baseline, in the metric where it is furthest.
struct Departure {
  /// In multiples of the distance between the baseline's own runs; infinite where they agree.
  double size = 0;
  /// Such as `"loss" is 0.5 at iteration 4, not 0.4`.
  std::string description;
};

/// Runs that should be the same, and so show how much a trainable varies by itself.
class Baseline {
 public:
  /// Takes two runs or more. Others are compared with the first.
  Baseline(std::vector<Curve> runs, std::string objective);

  [[nodiscard]] const Curve& reference() const { return runs_.front(); }
  /// Whether the objective is the same in all the runs. If so, a metric that is not, such as a
  /// time, is left out of every comparison.
  [[nodiscard]] bool is_exact() const;

  /// Compares the iterations that both have, in all metrics but `ignored`.
  [[nodiscard]] Departure departure_of(const Curve& run,
                                       const std::set<std::string>& ignored = {}) const;

 private:
  std::vector<Curve> runs_;
  std::string objective_;
  // For each metric, the greatest distance between two of the runs.
  std::map<std::string, double> spreads_;
};

}  // namespace tune
