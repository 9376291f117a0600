#pragma once

#include <string>
#include <vector>

#include "tune/core/experiment_state.hpp"
#include "tune/store/experiment_dir.hpp"

namespace tune {

// These leave out the path of a checkpoint that is no longer on the disk.

/// The best result with its config, checkpoint and any schedule. Where it has no checkpoint, the
/// best result that has one follows.
std::string describe_best(const Moment& best, const ExperimentState& state,
                          const ExperimentDir& dir);

/// The best by the experiment's scope, and also the best by the other if that is another trial.
/// Empty if there is none.
std::string describe_winners(const ExperimentState& state, const ExperimentDir& dir);

/// A table of results, best first.
std::string describe_top(const std::vector<Moment>& moments, const ExperimentState& state,
                         const ExperimentDir& dir);

/// The same for the Pareto front, under a heading.
std::string describe_front(const std::vector<Moment>& front, const ExperimentState& state,
                           const ExperimentDir& dir);

/// In one line, for a run in progress. `leading` is as from Standings, and not empty.
std::string describe_lead(const std::vector<Moment>& leading, const ExperimentState& state);

/// For a search of many trials that has not been confirmed: how to do that. Otherwise empty.
std::string suggest_confirming(const ExperimentState& state, const ExperimentDir& dir);

/// `describe_best` for programs.
Json best_as_json(const Moment& best, const ExperimentState& state, const ExperimentDir& dir);

/// The trials that failed, or had an error after their limit, grouped by cause, each group with a
/// file that tells more.
std::string describe_errors(const ExperimentState& state, const ExperimentDir& dir);

}  // namespace tune
