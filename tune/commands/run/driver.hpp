#pragma once

#include <filesystem>
#include <string>

#include "tune/commands/run/piped_link.hpp"
#include "tune/commands/run/run.hpp"
#include "tune/views/terminal/console.hpp"

namespace tune {

/// A program that has started the run and waits for it, as Python's `tune.run` does.
struct Driver {
  Viewer viewer;
  /// A folder in the experiment's directory that holds a pickled trainable, or empty. It replaces
  /// the stored one once the run has the directory's lock.
  std::filesystem::path pickled;
  /// What has changed in that trainable since the last run, such as "the module net"; or empty.
  std::string edited_code;
  /// For a config that has "driver"; otherwise null.
  const DriverPipes* pipes = nullptr;
};

/// Like `run`. The signal USR1 also stops it as a first Ctrl-C does, but never counts as a second.
RunResult run_with_driver(const Driver& driver, const Spec& spec, const Registry& registry,
                          const RunOptions& options);

}  // namespace tune
