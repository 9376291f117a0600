#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tune/commands/run/preflight.hpp"
#include "tune/store/description.hpp"
#include "tune/store/lock.hpp"

namespace tune {

/// An experiment's directory, locked for a run. It is either new or holds this same experiment.
class OpenExperiment {
 public:
  /// Throws a UsageError, having changed nothing, if the directory is in use or holds another.
  /// Otherwise it migrates a directory of an older format.
  explicit OpenExperiment(const PreparedRun& run);

  /// How the config differs from the one that the directory had.
  [[nodiscard]] const std::vector<std::string>& changes() const { return changes_; }

  /// The files of the trainable that have changed since the last run; empty if none has.
  [[nodiscard]] std::string edited_code() const;

  /// Writes the config into the directory, if it is not there as it is.
  void describe();

  /// Makes `incoming` the directory's pickled trainable, and sets the old one aside.
  void adopt_pickled(const std::filesystem::path& incoming);
  /// Call it when the run ends. If no trial has started with the new trainable, which may not even
  /// load, the old one comes back. It also removes what killed drivers have left.
  void settle_pickled(bool has_started_a_trial) const;

  /// Lets another process take the directory.
  void release() { lock_.reset(); }

  /// Undoes the opening if the experiment could not begin: removes a new directory, or restores the
  /// old config.
  void undo() const;

 private:
  [[nodiscard]] bool is_another_project(bool is_dir_given) const;

  ExperimentDir dir_;
  Description description_;
  std::optional<Description> found_;
  std::filesystem::path existing_ancestor_;
  std::optional<DirectoryLock> lock_;
  std::vector<std::string> changes_;
  std::optional<std::filesystem::path> old_pickled_;
  bool has_described_ = false;
};

}  // namespace tune
