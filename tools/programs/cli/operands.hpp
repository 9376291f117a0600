#pragma once

#include "tools/programs/cli/commands.hpp"
#include "tune/views/snapshot.hpp"

// What the words of a command line stand for. Each throws a UsageError.

namespace tune::cli {

/// The folder that holds this program's bin/, libexec/ and share/.
std::filesystem::path installation();

/// The path that starts this program. After `pip install`, that is a launcher in the environment.
std::filesystem::path this_command();

/// Gives a run that was started at the same moment the time to make its directory.
void await_description(const ExperimentDir& dir);

Registry built_in_registry();
/// The same, and the trainable that a C++ program had registered when it ran that experiment.
Registry registry_for(const ExperimentDir& dir);

/// The config in CONFIG, or of the experiment in DIR, with each --set applied.
Spec spec_from_config(const Arguments& arguments);
Spec spec_from_dir(const Arguments& arguments);

TrialId trial_of(const std::string& text, const Snapshot& snapshot);

}  // namespace tune::cli
