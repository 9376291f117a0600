#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "tune/config/experiment.hpp"
#include "tune/core/resources.hpp"

namespace tune {

/// The totals that a run's progress is measured against.
struct Plan {
  std::string name;
  std::int64_t trials = countless;
  /// The iterations of a trial that runs to its end.
  double iterations = HUGE_VAL;
  double time_budget_s = HUGE_VAL;
  std::int64_t iteration_budget = countless;
  bool stops_early = false;
  Resources per_trial;
};

inline Plan plan_of(const Experiment& experiment) {
  Plan plan{.name = experiment.name,
            .trials = experiment.max_trials,
            .time_budget_s = experiment.time_budget_s,
            .iteration_budget = experiment.iteration_budget,
            .stops_early = experiment.problem.scheduler.stops_early,
            .per_trial = experiment.resources};
  if (const auto last = experiment.last_iteration()) plan.iterations = static_cast<double>(*last);
  return plan;
}

}  // namespace tune
