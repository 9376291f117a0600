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

/// What this machine offers, or `options` declare. GPUs are looked for only if `request` wants one.
Capacity find_capacity(const Resources& request, const RunOptions& options);

/// What is allowed here, but probably not what the user meant.
std::vector<std::string> find_doubts(const Experiment& experiment, const Capacity& capacity,
                                     const RunOptions& options);

}  // namespace tune
