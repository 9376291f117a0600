#pragma once

#include <string>

#include "tune/config/experiment.hpp"

namespace tune {

/// Throws a UsageError that names the file, the place and the cause. It looks at no other file.
/// For `is_new`, see Problem.
Experiment read_experiment(const Spec& spec, const Registry& registry, bool is_new = true);

/// The "name" that `read_experiment` would give it.
std::string experiment_name(const Spec& spec);

}  // namespace tune
