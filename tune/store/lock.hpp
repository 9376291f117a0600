#pragma once

#include "tune/core/descriptor.hpp"
#include "tune/store/experiment_dir.hpp"

namespace tune {

/// The right to write an experiment directory: a lock on its journal, which dies with the process.
class DirectoryLock {
 public:
  /// Creates the directory and an empty journal where there are none. Throws a UsageError if
  /// another controller holds the lock.
  explicit DirectoryLock(const ExperimentDir& dir);

  /// Whether a controller holds the lock now. Asking does not get in its way.
  static bool is_held(const ExperimentDir& dir);

 private:
  Descriptor journal_;
};

}  // namespace tune
