#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tune/commands/run/run.hpp"
#include "tune/config/experiment.hpp"
#include "tune/core/any_fact.hpp"
#include "tune/core/resources.hpp"
#include "tune/store/description.hpp"

namespace tune {

/// The config that an experiment's directory holds. If the config's folder is gone, it says so, and
/// relative paths start at the working directory.
Spec stored_spec(const ExperimentDir& dir);

/// Reads the experiment and finds its trainable's files. `dir` is its directory, if it has one.
/// Throws a UsageError.
Experiment prepare_experiment(const Spec& spec, const Registry& registry,
                              const std::optional<ExperimentDir>& dir = {}, bool is_new = true);

/// An experiment, and the directory that it will run in.
struct PreparedRun {
  Experiment experiment;
  ExperimentDir dir;
  /// False if the directory comes from the experiment's name.
  bool is_dir_given;
  /// What experiment.json will hold.
  Description description;
};

/// Like `prepare_experiment`, with the directory's pinned settings applied. It writes nothing.
PreparedRun prepare_run(const Spec& spec, const Registry& registry, const RunOptions& options);

/// Throws a UsageError if the config names a checkpoint to restore that is missing or damaged.
void check_restore(const Experiment& experiment);

/// Checks the "restore" checkpoint and returns the facts for "warm_start". Each is read only if
/// this experiment still needs it, since its directory may have been deleted.
std::vector<Fact> read_restore_and_warm_start(const Experiment& experiment,
                                              const ExperimentState& state);

/// The first configs that the searcher suggests, ignoring `num_samples`. The searcher cannot be
/// used for a run afterwards.
std::vector<Config> first_configs(const Experiment& experiment, std::int64_t most);

/// What this machine offers, or `options` declare. GPUs are looked for only if `request` wants one.
Capacity find_capacity(const Resources& request, const RunOptions& options);

}  // namespace tune
