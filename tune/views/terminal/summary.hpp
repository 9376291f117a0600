#pragma once

#include <optional>
#include <string>

#include "tune/core/experiment_state.hpp"
#include "tune/store/experiment_dir.hpp"

namespace tune {

/// The path of the result's checkpoint, if the journal has one that is not on the disk. The
/// functions below leave such a path out.
std::optional<std::string> missing_checkpoint(const Moment& moment, const ExperimentDir& dir);

/// The best result with its config, checkpoint and any schedule. Where it has no checkpoint, the
/// best result that has one follows.
std::string describe_best(const Moment& best, const ExperimentState& state,
                          const ExperimentDir& dir);

/// The best by the experiment's scope, and also the best by the other if that is another trial.
/// Empty if there is none.
std::string describe_winners(const ExperimentState& state, const ExperimentDir& dir);

/// `describe_best` for programs.
Json best_as_json(const Moment& best, const ExperimentState& state, const ExperimentDir& dir);

/// The trials that failed, or had an error after their limit, grouped by cause, each group with a
/// file that tells more.
std::string describe_errors(const ExperimentState& state, const ExperimentDir& dir);

}  // namespace tune
