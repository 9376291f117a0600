#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tune/core/rating.hpp"
#include "tune/core/result.hpp"

namespace tune {

/// Which of each trial's results compete to be the best.
enum class Scope : std::uint8_t { all, last, checkpointed };

/// One metric to optimise.
struct Goal {
  std::string metric;
  bool maximise = true;
};

/// One bound on a metric. The bound itself is allowed.
struct Constraint {
  std::string metric;
  double bound = 0;
  bool is_upper_bound = true;

  /// How far `value` is within the bound, over the bound's size. It is negative beyond it.
  [[nodiscard]] double slack(double value) const {
    return (is_upper_bound ? bound - value : value - bound) / (bound == 0 ? 1 : std::abs(bound));
  }
};

/// What the experiment optimises.
struct Objective {
  /// The first objective, and usually the only one.
  std::string metric;
  bool maximise = true;
  std::vector<Goal> further_goals;
  std::vector<Constraint> constraints;
  /// `all` or `last`.
  Scope scope = Scope::all;
  /// False in an experiment whose earlier trials' summaries were not kept.
  bool ranks_summaries = true;

  /// From a config whose "metric", "mode", "constraints" and "scope" have been resolved.
  static Objective from_config(const Json& config);

  [[nodiscard]] bool has_several() const { return !further_goals.empty(); }
  /// Whether it has several objectives or any constraint, so that `score` does not rank results.
  [[nodiscard]] bool is_tradeoff() const { return has_several() || !constraints.empty(); }
  /// Whether each trial is ranked by its last evaluation. `given` overrules `scope`.
  [[nodiscard]] bool ranks_by_last(std::optional<Scope> given = {}) const {
    return given.value_or(scope) == Scope::last;
  }
  [[nodiscard]] std::vector<Goal> goals() const;
  /// The metrics of the objectives and then of the constraints, each once.
  [[nodiscard]] std::vector<std::string> metrics() const;

  /// The first objective, signed so that higher is better. It is NaN if the metric is not finite.
  [[nodiscard]] std::optional<double> score(const Result& result) const;

  /// Nothing if the result lacks one of `metrics`, unless another is not finite.
  [[nodiscard]] std::optional<Rating> rate(const Result& result) const;
  /// The same for a value of each of `metrics`.
  [[nodiscard]] Rating rate(std::span<const double> values) const;

  /// Whether the result has a rating that breaks a constraint.
  [[nodiscard]] bool is_broken_by(const Result& result) const {
    return !constraints.empty() && rate(result).value_or(Rating()).violation > 0;
  }

  /// Whether the rating of `result` precedes that of `rival`, which may be null.
  [[nodiscard]] bool beats(const Result& result, const Result* rival) const;
};

}  // namespace tune
