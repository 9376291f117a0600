#include "schedulers/cutoff.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <ranges>
#include <span>

#include "tune/core/pareto.hpp"

namespace tune {
namespace {

constexpr double worst = -std::numeric_limits<double>::infinity();

}  // namespace

double rank_value(double score) { return std::isnan(score) ? worst : score; }

double interpolate(double low, double high, double fraction) {
  if (fraction == 0 || std::isinf(low)) return low;
  return std::isinf(high) ? high : std::lerp(low, high, fraction);
}

bool is_strictly_worse(double score, double cutoff) {
  const double rounding = std::isinf(cutoff) ? 0 : 1e-14 * std::abs(cutoff);
  return score < cutoff - rounding;
}

void RunningCutoff::insert(double value) {
  (lower_.empty() || value <= *lower_.rbegin() ? lower_ : upper_).insert(value);
  rebalance();
}

void RunningCutoff::erase(double value) {
  auto& half = value <= *lower_.rbegin() ? lower_ : upper_;
  half.erase(half.find(value));
  rebalance();
}

double RunningCutoff::cutoff() const {
  if (lower_.empty()) return worst;
  if (upper_.empty()) return *lower_.rbegin();
  return interpolate(*lower_.rbegin(), *upper_.begin(), position() - std::floor(position()));
}

double RunningCutoff::position() const {
  const auto last = static_cast<double>(lower_.size() + upper_.size() - 1);
  return last - (last / reduction_factor_);
}

void RunningCutoff::rebalance() {
  if (lower_.empty() && upper_.empty()) return;
  const std::size_t wanted = static_cast<std::size_t>(position()) + 1;
  while (lower_.size() > wanted) upper_.insert(lower_.extract(std::prev(lower_.end())));
  while (lower_.size() < wanted) lower_.insert(upper_.extract(upper_.begin()));
}

void RungScores::insert(const Rating& rating) {
  ratings_.push_back(rating);
  scores_.insert(rank_value(rating.scores[0]));
  unscalar_ += rating.is_scalar() ? 0 : 1;
}

void RungScores::erase(const Rating& rating) {
  const auto is_same = [&](const Rating& each) {
    return each == rating || (!each.is_finite() && !rating.is_finite());
  };
  ratings_.erase(std::ranges::find_if(ratings_ | std::views::reverse, is_same).base() - 1);
  scores_.erase(rank_value(rating.scores[0]));
  unscalar_ -= rating.is_scalar() ? 0 : 1;
}

bool RungScores::is_below_cutoff(const Rating& rating) const {
  if (unscalar_ == 0 && rating.is_scalar())
    return is_strictly_worse(rank_value(rating.scores[0]), scores_.cutoff());
  std::vector<Rating> all(ratings_.end() - std::min<std::ptrdiff_t>(std::ssize(ratings_), 500),
                          ratings_.end());
  all.push_back(rating);
  const std::vector<double> merits = merits_of(all);
  RunningCutoff others(reduction_factor_);
  for (const double merit : std::span(merits).first(merits.size() - 1)) others.insert(merit);
  return is_strictly_worse(merits.back(), others.cutoff());
}

}  // namespace tune
