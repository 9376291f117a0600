#pragma once

#include <ostream>

#include "tune/commands/run/run.hpp"
#include "tune/store/experiment_dir.hpp"

namespace tune::cli {

/// Prints how a run ended: its winner to `winners`, if given, and all else to standard error. It
/// leaves out the run's own error, and how to go on.
void print_closing_summary(const RunResult& result, bool is_quiet, std::ostream* winners);

/// Tells how to go on with a run that has not ended well.
int exit_status_of(const RunResult& result, const RunOptions& options);

/// The winners of a search or a retraining, or the verdict of a confirmation.
std::string describe_outcome(const ExperimentState& state, const ExperimentDir& dir);

}  // namespace tune::cli
