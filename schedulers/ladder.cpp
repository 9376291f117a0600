#include "schedulers/ladder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace tune {

bool RungTimes::note(const Arrival& arrival) {
  if (!first_) first_ = arrival.reported.t;
  return arrival.reported.t != *first_ && !std::exchange(are_mixed_, true);
}

Ladder::Ladder(Options& options)
    : time_attr_(options.text("time_attr", "training_iteration")),
      max_t_(options.number("max_t", above(0))),
      reduction_factor_(options.number("reduction_factor", above(1), 4)),
      grace_period_(options.number("grace_period", above(0), 1)) {
  if (grace_period_ > max_t_.value_or(HUGE_VAL)) {
    options.fail("grace_period", fmt::format("{} is more than max_t, {}.", grace_period_, *max_t_));
  }
  constexpr std::int64_t most_rungs = 1000;
  if (time_of(most_rungs) < max_t_.value_or(2 * grace_period_)) {
    options.fail("reduction_factor", "it is so near 1 that there are over 1000 rungs.");
  }
  if (options.integer("brackets", at_least(1), 1) != 1) {
    options.fail("brackets", "tune's ASHA has one bracket, as Ray Tune's has by default.");
  }
}

Scheduler::Traits Ladder::traits() const {
  Scheduler::Traits traits{.metrics = {time_attr_}, .stops_early = true, .takes_tradeoffs = true};
  if (max_t_) traits.max_t = {.time_attr = time_attr_, .t = *max_t_};
  return traits;
}

std::optional<std::int64_t> Ladder::rung_at(const Result& result) const {
  const auto reported = result.number(time_attr_);
  if (!reported || !std::isfinite(*reported)) return std::nullopt;
  const double t = max_t_ ? std::min(*reported, std::nextafter(*max_t_, 0.0)) : *reported;
  if (t < grace_period_) return std::nullopt;
  // The logarithm may be off by a rounding, so this starts one too high.
  auto rung = static_cast<std::int64_t>((std::log(t) - std::log(grace_period_)) /
                                        std::log(reduction_factor_)) +
              1;
  while (time_of(rung) > t) --rung;
  return rung;
}

Scheduler::Limit Ladder::next_rung(const TrialState& trial) const {
  const auto reached = trial.progress.last ? rung_at(*trial.progress.last) : std::nullopt;
  return {.time_attr = time_attr_, .t = time_of(reached ? *reached + 1 : 0)};
}

std::optional<Arrival> Ladder::arrival_of(const TrialState& trial,
                                          const Objective& objective) const {
  const Result& result = *trial.progress.last;
  const auto rating = objective.rate(result);
  if (!rating) return std::nullopt;
  const Result* previous = trial.progress.scored_before.get();
  const auto rung = rung_at(result);
  if (!rung) return std::nullopt;

  Arrival arrival{.rung = *rung,
                  .reported = {.t = result.number(time_attr_).value(), .rating = *rating}};
  const double rung_t = time_of(*rung);
  const auto previous_t = previous != nullptr ? previous->number(time_attr_) : std::nullopt;
  if (arrival.reported.t == rung_t) {
    arrival.at_rung = arrival.reported;
  } else if (previous_t && *previous_t < rung_t && objective.beats(*previous, nullptr)) {
    const double fraction = (rung_t - *previous_t) / (arrival.reported.t - *previous_t);
    arrival.at_rung = {.t = rung_t,
                       .rating = interpolate(objective.rate(*previous).value(), *rating, fraction)};
  }
  return arrival;
}

double Ladder::time_of(std::int64_t rung) const {
  return grace_period_ * std::pow(reduction_factor_, rung);
}

}  // namespace tune
