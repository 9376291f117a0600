#pragma once

#include "tune/config/experiment.hpp"

// Settings that are each valid, but not together. Both functions throw a UsageError.

namespace tune {

/// A mutation may name a parameter that param_space lacks, unless that looks like a typo of one
/// that it has.
void refuse_misspelt_mutations(const Problem& problem);

/// For an experiment that has been read in full.
void refuse_conflicts(const Experiment& experiment);

}  // namespace tune
