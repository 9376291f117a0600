#pragma once

#include <string>
#include <vector>

#include "tune/config/registry.hpp"
#include "tune/core/scheduler.hpp"

// The parameters that PBT and PB2 change, as a config gives them.

namespace tune {

/// Reads `hyperparam_mutations`: domains, where a bare list is a choice.
std::vector<Mutation> read_mutations(Options& options, const Problem& problem);

/// Reads `hyperparam_bounds`: domains, where two bare numbers are a range. It is of integers if the
/// parameter's domain in param_space is.
std::vector<Mutation> read_bounds(Options& options, const Problem& problem,
                                  std::vector<std::string>& warnings);

}  // namespace tune
