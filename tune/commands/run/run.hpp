#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tune/config/registry.hpp"
#include "tune/config/spec.hpp"
#include "tune/controller/outcome.hpp"
#include "tune/core/experiment_state.hpp"

namespace tune {

/// The flags of `tune run` and `tune resume`.
struct RunOptions {
  /// Empty for `tune_results/NAME`.
  std::filesystem::path dir;
  std::optional<double> cpus;
  std::optional<std::vector<std::string>> gpus;
  bool retry_errored = false;
  /// Leaves out the progress lines on standard error, but not the warnings.
  bool quiet = false;
};

struct RunResult {
  Outcome outcome;
  std::filesystem::path dir;
  /// `state.trials()` and `state.best()` are the results.
  ExperimentState state;
};

/// Runs the experiment, or resumes it if the directory holds it. While it runs it handles INT, TERM
/// and HUP. It throws a UsageError, having changed nothing, if it cannot begin.
RunResult run(const Spec& spec, const Registry& registry, const RunOptions& options = {});

/// The running program, for one that serves its own trainables.
std::filesystem::path this_program();

}  // namespace tune
