#include "tune/controller/until.hpp"

#include <algorithm>
#include <cmath>

namespace tune {
namespace {

// For any other time than the iteration, it assumes the pace of the last two evaluations. Until it
// knows that pace, the script goes one iteration at a time.
double iteration_at(const Scheduler::Limit& limit, const Progress& progress) {
  if (limit.time_attr == "training_iteration") return limit.t;
  if (!progress.scored_before) return 0;
  const Result& now = *progress.scored;
  const Result& before = *progress.scored_before;
  const double t = now.number(limit.time_attr).value_or(NAN);
  const double pace = (t - before.number(limit.time_attr).value_or(NAN)) /
                      static_cast<double>(now.iteration - before.iteration);
  return pace > 0 ? static_cast<double>(now.iteration) + ((limit.t - t) / pace) : 0;
}

}  // namespace

std::int64_t next_until(const Experiment& experiment, const TrialState& trial) {
  double until = 1e15;
  const auto consider = [&](const Scheduler::Limit& limit) {
    until = std::min(until, iteration_at(limit, trial.progress));
  };
  if (!experiment.trainable.saves_at_until()) return experiment.last_iteration().value();
  for (const Scheduler::Limit& end : experiment.ends()) consider(end);
  if (const auto decision = experiment.scheduler->next_decision(trial)) consider(*decision);
  if (const std::int64_t every = experiment.checkpoint.frequency.value_or(0); every > 0) {
    const std::int64_t next = (trial.iteration() / every + 1) * every;
    until = std::min(until, static_cast<double>(next));
  }
  return std::max(static_cast<std::int64_t>(std::ceil(until - 1e-6)), trial.iteration() + 1);
}

}  // namespace tune
