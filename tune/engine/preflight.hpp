#pragma once

#include <string>
#include <vector>

#include "tune/core/resources.hpp"
#include "tune/engine/run.hpp"
#include "tune/spec/experiment.hpp"

namespace tune {

/// Reads the experiment and finds the files that it names: its program, and a checkpoint to
/// restore. Throws a UsageError.
Experiment prepare_experiment(const Spec& spec, const Registry& registry);

/// The configs that the search begins with, whatever `num_samples` is. It uses the searcher up.
std::vector<Config> first_configs(const Experiment& experiment, std::int64_t most);

/// What this machine offers, or `options` declare. GPUs are looked for only if `request` wants one.
Capacity find_capacity(const Resources& request, const RunOptions& options);

/// What is allowed here, but probably not what the user meant.
std::vector<std::string> find_doubts(const Experiment& experiment, std::int64_t slots,
                                     const Capacity& capacity, const RunOptions& options);

}  // namespace tune
