#include "schedulers/member.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

namespace tune {

PerturbationClock::PerturbationClock(Options& options)
    : time_attr(options.text("time_attr", "training_iteration")),
      interval(
          options.number("perturbation_interval", above(0), time_attr == "time_total_s" ? 60 : 1)),
      burn_in(options.number("burn_in_period", at_least(0), 0)) {}

const PerturbationPoint* Member::open_point() const {
  return points_.empty() || points_.back().is_passed ? nullptr : &points_.back();
}

// While its latest point is being saved, a member stands on the one before.
const PerturbationPoint* Member::standing(const TrialState& trial) const {
  for (const PerturbationPoint& point : points_ | std::views::reverse | std::views::take(2)) {
    if (point.inherited) break;
    if (trial.checkpoint_at(point.iteration) != nullptr) return &point;
  }
  return nullptr;
}

void Member::take_result(const Result& result, const Objective& objective,
                         const PerturbationClock& clock) {
  pass();
  const auto t = result.number(clock.time_attr);
  if (!t || !std::isfinite(*t)) return;
  const double pace = *t - std::exchange(latest_t_, *t);
  if (!points_.empty() && points_.back().inherited) {
    // A count that the trainable keeps, such as timesteps, goes on from the donor's. One that it
    // derives from the iteration goes on from the clone's own, as tune's two counts do; it shows by
    // not passing the donor's, or by taking just the step that it took before.
    PerturbationPoint& last = points_.back();

    const bool is_own = clock.time_attr == "training_iteration" ||
                        clock.time_attr == "time_total_s" || *t <= last.inherited->t ||
                        *t - last.mark.t == last.pace;
    if (is_own && result.iteration == last.iteration + 1) last.inherited->t = last.mark.t;
  }

  const auto start = interval_start();
  const double since = start ? start->t : 0;
  const double interval = clock.interval * (1 - 1e-9);
  const bool ends_burn_in = since < clock.burn_in && *t >= std::max(clock.burn_in, interval);
  const auto rating = objective.rate(result);
  if (!rating || result.lacks_checkpoint || (*t - since < interval && !ends_burn_in)) return;
  points_.push_back({.iteration = result.iteration,
                     .mark = {.t = *t, .rating = *rating},
                     .pace = pace,
                     .start = start});
}

double Member::next_point(std::int64_t iteration, const PerturbationClock& clock) const {
  // Before a clone's first result, its latest time is still its own.
  const bool is_at_point = !points_.empty() && points_.back().iteration == iteration;
  const double since = is_at_point ? points_.back().mark.t : interval_start().value_or(Mark{}).t;
  const double next = since + clock.interval;
  return since < clock.burn_in ? std::min(next, std::max(clock.burn_in, clock.interval)) : next;
}

void Member::go_back(std::int64_t iteration, double t, bool is_cloned) {
  latest_t_ = t;
  while (!points_.empty() && points_.back().iteration > iteration) points_.pop_back();
  if (!points_.empty() && points_.back().iteration == iteration && !is_cloned)
    points_.back().inherited.reset();
  pass();
}

void Member::inherit(Mark donors) {
  if (!points_.empty()) points_.back().inherited = donors;
}

void Member::pass() {
  if (!points_.empty()) points_.back().is_passed = true;
}

std::optional<Mark> Member::interval_start() const {
  if (points_.empty()) return std::nullopt;
  return points_.back().inherited.value_or(points_.back().mark);
}

}  // namespace tune
