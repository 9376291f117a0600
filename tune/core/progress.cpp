#include "tune/core/progress.hpp"

#include <algorithm>
#include <utility>

#include "tune/core/pareto.hpp"

namespace tune {
namespace {

// Returns whether that has changed it.
bool raise(Rating& ideal, const Rating& rating) {
  if (!rating.is_finite() || (ideal.is_finite() && rating.violation > ideal.violation))
    return false;
  Rating raised = rating;
  if (ideal.is_finite() && rating.violation == ideal.violation)
    std::ranges::transform(rating.scores, ideal.scores, raised.scores.begin(), std::ranges::max);
  return std::exchange(ideal, raised) != raised;
}

// It leaves room, so that a long curve is thinned only now and then.
std::vector<RatedResult> thinned(const std::vector<RatedResult>& front) {
  std::vector<Rating> ratings;
  ratings.reserve(front.size());
  for (const RatedResult& each : front) ratings.push_back(each.rating);
  std::vector<RatedResult> kept;
  for (const std::size_t i : spread_out(front_of(ratings), ratings, front.size() * 3 / 4))
    kept.push_back(front[i]);
  return kept;
}

}  // namespace

Rating Progress::advance(TrialId trial, const Result& result, const Objective& objective) {
  last = std::make_shared<const Result>(result);
  const auto rating = objective.rate(result);
  if (rating) {
    if (!scored) first_rating = *rating;
    scored_before = std::exchange(scored, last);
    stalled = raise(ideal, *rating) ? 0 : stalled + 1;
    consider({.rating = *rating, .result = last});
  }
  // A comparison with NaN is false, so a score that is not finite is no peak.
  if (const auto score =
          rating && rating->is_finite() ? rating->scores[0] : objective.score(result)) {
    measured = last;
    if (*score > peak_score) {
      peak = last;
      peak_score = *score;
    }
    if (*score > lineage_peak_score) {
      lineage_peak = last;
      lineage_peak_score = *score;
      lineage_peak_trial = trial;
    }
  }
  return rating.value_or(Rating());
}

void Progress::consider(const RatedResult& candidate) {
  const Rating& rating = candidate.rating;
  if (rating.precedes(best_rating)) {
    best = candidate.result;
    best_rating = rating;
  }
  if (rating.objectives == 1) return;
  const auto covers_it = [&](const RatedResult& each) { return each.rating.covers(rating); };
  if (front && std::ranges::any_of(*front, covers_it)) return;
  // Checkpoints share the old one.
  std::vector<RatedResult> next = front ? *front : std::vector<RatedResult>();
  std::erase_if(next, [&](const RatedResult& each) { return rating.dominates(each.rating); });
  next.push_back(candidate);
  if (next.size() > longest_front) next = thinned(next);
  front = std::make_shared<const std::vector<RatedResult>>(std::move(next));
}

}  // namespace tune
