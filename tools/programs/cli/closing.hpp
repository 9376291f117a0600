#pragma once

#include <ostream>

#include "tune/commands/run/run.hpp"

namespace tune::cli {

/// Prints how a run ended: its winner to `winners`, if given, and all else to standard error. It
/// leaves out the run's own error, and how to go on.
void print_closing_summary(const RunResult& result, bool is_quiet, std::ostream* winners);

}  // namespace tune::cli
