#include "tune/commands/verify/baseline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Gap {
  double size = 0;
  std::string description;
};

// The largest difference in one metric, with a description of the first difference. `rounding` is
// the relative tolerance.
Gap gap_between(const Curve& run, const Curve& reference, const std::string& metric,
                double rounding = 0) {
  Gap gap;
  for (const Result& result : run) {
    const auto counterpart = std::ranges::find(reference, result.iteration, &Result::iteration);
    if (counterpart == reference.end()) continue;
    const Json ours = value_of(result, metric);
    const Json theirs = value_of(*counterpart, metric);
    if (ours == theirs) continue;
    const bool are_numbers = ours.is_number() && theirs.is_number();
    const double size =
        are_numbers ? std::abs(ours.get<double>() - theirs.get<double>()) : infinity;
    if (are_numbers && rounding > 0 && size <= rounding * std::abs(theirs.get<double>())) continue;
    gap.size = std::max(gap.size, size);
    if (gap.description.empty()) {
      gap.description = fmt::format("\"{}\" is {} at iteration {}, not {}", printable(metric),
                                    to_excerpt(ours), result.iteration, to_excerpt(theirs));
    }
  }
  return gap;
}

}  // namespace

Json value_of(const Result& result, const std::string& metric) {
  const Json* value = find_path(result.metrics, metric);
  return value != nullptr ? *value : Json();
}

bool agree_on(const std::string& metric, const Curve& one, const Curve& other) {
  return gap_between(one, other, metric).size == 0;
}

Baseline::Baseline(std::vector<Curve> runs, std::string objective)
    : runs_(std::move(runs)), objective_(std::move(objective)) {
  for (const Result& result : reference()) {
    for (const auto& leaf : leaves(result.metrics)) spreads_[leaf.first] = 0;
  }
  for (auto& [metric, spread] : spreads_) {
    for (const Curve& one : runs_) {
      for (const Curve& other : runs_)
        spread = std::max(spread, gap_between(one, other, metric).size);
    }
  }
}

bool Baseline::is_exact() const {
  const auto found = spreads_.find(objective_);
  return found == spreads_.end() || found->second == 0;
}

Baseline Baseline::widened(double rounding, const Curve& other) const {
  Baseline wide = *this;
  wide.rounding_ = rounding;
  for (auto& [metric, spread] : wide.spreads_)
    spread = std::max(spread, gap_between(other, reference(), metric).size);
  return wide;
}

Deviation Baseline::deviation_of(const Curve& run, const std::set<std::string>& ignored) const {
  const auto has_moved = [&](const Result& result) {
    return value_of(result, objective_) != value_of(run.front(), objective_);
  };
  Deviation deviation;
  for (const auto& [metric, spread] : spreads_) {
    Gap gap = gap_between(run, reference(), metric, rounding_);
    if (gap.size == 0 || spread == infinity) continue;
    const bool is_plain =
        spread == 0 || (rounding_ > 0 && gap.size > significant_multiple * spread);
    if (metric == objective_) {
      deviation.size = spread == 0 ? infinity : gap.size / spread;
      deviation.description = std::move(gap.description);
    } else if (is_plain && !ignored.contains(metric) && deviation.aside.empty()) {
      deviation.aside = std::move(gap.description);
    }
  }
  deviation.is_objective_still = std::ranges::none_of(run, has_moved);
  return deviation;
}

}  // namespace tune
