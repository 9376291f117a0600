#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "tune/core/ids.hpp"
#include "tune/core/objective.hpp"

namespace tune {

struct RatedResult {
  Rating rating;
  std::shared_ptr<const Result> result;
};

/// A trial's results, as far as they are kept in memory. Each may be null.
struct Progress {
  /// Of one trial's results that are on its own front, so many are kept, spread along it.
  static constexpr std::size_t longest_front = 256;

  std::shared_ptr<const Result> last;
  /// The first by `Rating::precedes`.
  std::shared_ptr<const Result> best;
  Rating best_rating;
  /// With several objectives: the results that no other dominates, nor an earlier one equals.
  std::shared_ptr<const std::vector<RatedResult>> front;
  /// The best score in each objective, among the results that break the constraints least.
  Rating ideal;
  /// How many evaluations have come since one improved on `ideal`. `patience` limits this.
  std::int64_t stalled = 0;
  /// The last evaluation: the latest result with a rating, finite or not.
  std::shared_ptr<const Result> scored;
  /// The evaluation before `scored`.
  std::shared_ptr<const Result> scored_before;
  /// Of its first evaluation.
  Rating first_rating;

  // These go by the first objective alone, as a function's own `best = max(best, accuracy)` does.

  /// The latest result with that metric, and the best.
  std::shared_ptr<const Result> measured;
  std::shared_ptr<const Result> peak;
  /// The best on the way to its current weights, and whose that is. After a PBT exploit it may be
  /// an ancestor's.
  std::shared_ptr<const Result> lineage_peak;
  TrialId lineage_peak_trial;
  double peak_score = -HUGE_VAL;
  double lineage_peak_score = -HUGE_VAL;

  /// Takes the trial's next result, and returns its rating.
  Rating advance(TrialId trial, const Result& result, const Objective& objective);
  /// Lets a result compete for `best` and `front`.
  void consider(const RatedResult& candidate);
};

}  // namespace tune
