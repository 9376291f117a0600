#pragma once

#include <string>
#include <vector>

#include "tune/commands/run/run.hpp"
#include "tune/config/experiment.hpp"
#include "tune/core/any_fact.hpp"
#include "tune/core/resources.hpp"
#include "tune/store/description.hpp"

namespace tune {

/// Reads the experiment and finds its trainable's files. Throws a UsageError.
Experiment prepare_experiment(const Spec& spec, const Registry& registry, bool is_new = true);

/// An experiment as it is to run in its directory.
struct PreparedRun {
  Experiment experiment;
  ExperimentDir dir;
  /// False if the directory comes from the experiment's name.
  bool is_dir_given;
  /// What the directory is to hold.
  Description description;
};

/// The same, under what the directory has pinned. It changes nothing.
PreparedRun prepare_run(const Spec& spec, const Registry& registry, const RunOptions& options);

/// Throws a UsageError if the config names a checkpoint to restore that is missing or damaged.
void check_restore(const Experiment& experiment);

/// Looks at what an experiment in this state still needs from other directories, and no more, since
/// they may be gone: its "restore", and its "warm_start", whose facts it returns.
std::vector<Fact> draw_on_earlier_work(const Experiment& experiment, const ExperimentState& state);

/// The configs that the search begins with, whatever `num_samples` is. It uses the searcher up.
std::vector<Config> first_configs(const Experiment& experiment, std::int64_t most);

/// What this machine offers, or `options` declare. GPUs are looked for only if `request` wants one.
Capacity find_capacity(const Resources& request, const RunOptions& options);

/// What is allowed here, but probably not what the user meant.
std::vector<std::string> find_doubts(const Experiment& experiment, std::int64_t slots,
                                     const Capacity& capacity, const RunOptions& options);

}  // namespace tune
