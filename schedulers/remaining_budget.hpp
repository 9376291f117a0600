#pragma once

#include <algorithm>
#include <cmath>

#include "tune/core/scheduler.hpp"

namespace tune {

/// What is left of a run's budgets, in iterations. Without a budget, that is infinite.
struct RemainingBudget {
  /// `promised` counts the iterations that running trials take until their next decisions.
  RemainingBudget(const Scheduler::Scale& scale, const ExperimentState& state, double promised) {
    const auto done = static_cast<double>(state.result_count());
    if (scale.trials != countless)
      spent = static_cast<double>(state.trials().size()) / static_cast<double>(scale.trials);
    if (std::isfinite(scale.time_budget_s) && done > 0 && state.elapsed_s() > 0) {
      total = done * scale.time_budget_s / state.elapsed_s();
      in_all = total - done - promised;
      for_one = (total - done) / static_cast<double>(scale.slots);
    }
    const auto budget = static_cast<double>(scale.iteration_budget);
    if (scale.iteration_budget != countless && budget < total) {
      total = budget;
      in_all = total - done - promised;
      may_idle = true;
    }
    for_one = std::min(for_one, in_all);
    spent = std::clamp((done + promised) / total, spent, 1.0);
    // With no end in sight, there is nothing to wait for.
    if (scale.trials == countless && std::isinf(total)) spent = 1;
  }

  /// As if the budget were half as large, but that a slot may not stay empty.
  void halve() {
    total /= 2;
    in_all -= total;
    for_one = std::min(for_one, in_all);
    spent = std::min(2 * spent, 1.0);
    may_idle = false;
  }

  /// The whole budget. A time budget is converted at the run's pace so far.
  double total = HUGE_VAL;
  double in_all = HUGE_VAL;
  /// How much further one trial can train, however many slots are free.
  double for_one = HUGE_VAL;
  /// From 0 to 1: of the budget or of `num_samples`, whichever is nearer its end.
  double spent = 0;
  /// True if an empty slot costs nothing, as under an iteration budget.
  bool may_idle = false;
};

}  // namespace tune
