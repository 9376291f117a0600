#include "schedulers/ranking.hpp"

#include <cmath>
#include <iterator>
#include <limits>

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

}  // namespace tune
