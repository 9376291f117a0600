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

/// The metric as it was reported; null where it was not.
Json value_of(const Result& result, const std::string& metric);

/// Whether the metric is the same at each iteration that both have.
bool agree_on(const std::string& metric, const Curve& one, const Curve& other);

/// A difference counts as a fault if it is this many times the spread between identical runs.
inline constexpr double significant_multiple = 5;

/// How a run differs from a baseline. A description reads `"loss" is 0.5 at iteration 4, not 0.4`.
struct Deviation {
  /// The difference in the objective, as a multiple of the spread of the baseline's runs. It is
  /// infinite if those runs are identical.
  double size = 0;
  std::string description;
  /// A difference in another metric, which may be a clock or be worked out from the config.
  std::string aside;
  /// True if the objective is constant over the run, and so could not show a difference.
  bool is_objective_still = false;
};

/// Repeated runs of one config. They show how much the trainable varies by chance.
class Baseline {
 public:
  /// Takes two runs or more. Others are compared with the first.
  Baseline(std::vector<Curve> runs, std::string objective);

  [[nodiscard]] const Curve& reference() const { return runs_.front(); }
  [[nodiscard]] const std::string& objective() const { return objective_; }
  /// Whether the objective is the same in all the runs. If so, a metric that is not, such as a
  /// time, is left out of every comparison.
  [[nodiscard]] bool is_exact() const;

  /// A looser baseline: it allows the relative error `rounding`, and differences as large as
  /// `other` has.
  [[nodiscard]] Baseline widened(double rounding, const Curve& other = {}) const;

  /// Compares the iterations that both have, in all metrics but `ignored`.
  [[nodiscard]] Deviation deviation_of(const Curve& run,
                                       const std::set<std::string>& ignored = {}) const;

 private:
  std::vector<Curve> runs_;
  std::string objective_;
  // For each metric, the greatest distance between two of the runs.
  std::map<std::string, double> spreads_;
  double rounding_ = 0;
};

}  // namespace tune
