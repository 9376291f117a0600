#pragma once

#include <vector>

#include "tune/core/any_fact.hpp"
#include "tune/core/experiment_state.hpp"
#include "tune/store/description.hpp"

// Turns format 1 into format 2. Nothing else knows format 1. Each function does nothing for a
// description whose format is the current one.

namespace tune {

/// Pins each default and reading that has changed, so that the run ends as it would have.
void migrate(Description& description);

/// The facts that its journal lacks, given the state that it adds up to.
std::vector<Fact> missing_facts(const Description& description, const ExperimentState& state);

/// Appends those, and writes the description. The caller holds the lock. After a crash half way,
/// the next call does the rest.
void migrate_directory(Disk& disk, const ExperimentDir& dir, Description& description);

}  // namespace tune
