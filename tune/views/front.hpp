#pragma once

#include <optional>
#include <vector>

#include "tune/core/experiment_state.hpp"

// The views' ranking under several objectives. Each takes the experiment's scope by default.

namespace tune {

/// The results that meet the constraints and that no other dominates, from the best in the first
/// objective to the worst. It may hold several of one trial.
std::vector<Moment> pareto_front(const ExperimentState& state, std::optional<Scope> scope = {});

/// One result of each trial that has one: of those on its best front, the best in the first
/// objective. The trials come by `merits_of` their results, and under `last` the complete first.
std::vector<Moment> by_fronts(const ExperimentState& state, std::optional<Scope> scope = {});

/// Whether one of the front's results is that trial's.
bool is_on(const std::vector<Moment>& front, TrialId trial);

}  // namespace tune
