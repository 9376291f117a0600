#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "search/encoding.hpp"
#include "tune/core/rating.hpp"

namespace tune {

/// What is known when a config is wanted. Scores are the `merits_of` the trials' ratings: with one
/// objective and no constraint, the metric, signed so that higher is better.
struct Evidence {
  struct Outcome {
    Encoding::Point point;
    /// Minus infinity if the trial failed or had no finite score.
    double score = -HUGE_VAL;
    /// Its best score within 1, 2, 4, 8... iterations, as far as it got.
    std::vector<double> curve;
    /// False if it was pruned or paused, or is still running.
    bool is_complete = false;
    /// What `score` and `curve` were worked out from.
    Rating rating;
    std::vector<Rating> rated_curve;
    /// Each constraint's `slack` in the result that is rated.
    std::vector<double> slacks;

    [[nodiscard]] bool has_failed() const { return score == -HUGE_VAL; }
  };

  /// Best first. Of many, it holds the best and the latest.
  std::vector<Outcome> outcomes;
  /// How many there are in all.
  std::size_t count = 0;
  /// The trials that are still running or waiting, with what they have shown so far.
  std::vector<Outcome> pending;
  /// Of earlier experiments, early in a warm start. Only their failures mean anything here.
  std::vector<Outcome> recalled;
};

/// Sets each outcome's `score` and `curve`, by its ratings and those of the others.
void score_together(const std::vector<Evidence::Outcome*>& outcomes);

/// Each outcome's rank among them, from 0 for the worst to 1 for the best. Trials are compared
/// only after equal training: all at their first iteration, those that got further among
/// themselves, and so on. So a long training alone earns no higher rank.
std::vector<double> ranks_of(const std::vector<Evidence::Outcome>& outcomes);

}  // namespace tune
