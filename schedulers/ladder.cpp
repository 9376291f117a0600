#include "schedulers/ladder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace tune {

Ladder::Ladder(Options& options)
    : time_attr_(options.text("time_attr", "training_iteration")),
      max_t_(options.number("max_t", above(0), 100)),
      reduction_factor_(options.number("reduction_factor", above(1), 4)) {
  const double grace_period = options.number("grace_period", above(0), 1);
  if (grace_period > max_t_) {
    options.fail("grace_period", fmt::format("{} is more than max_t, {}.", grace_period, max_t_));
  }
  constexpr std::size_t most_rungs = 1000;
  const auto next_t = [&] { return grace_period * std::pow(reduction_factor_, rungs_.size()); };
  while (next_t() < max_t_) {
    if (rungs_.size() == most_rungs) {
      options.fail("reduction_factor", "it is so near 1 that there are over 1000 rungs.");
    }
    rungs_.push_back(next_t());
  }
}

std::optional<std::size_t> Ladder::rung_at(const Result& result) const {
  const auto t = result.number(time_attr_);
  if (!t || std::isnan(*t)) return std::nullopt;
  const auto reached = std::ranges::upper_bound(rungs_, *t) - rungs_.begin();
  return reached == 0 ? std::nullopt : std::optional<std::size_t>(reached - 1);
}

bool Ladder::is_at_top(const Result& result) const {
  return result.number(time_attr_).value_or(0) >= max_t_;
}

}  // namespace tune
