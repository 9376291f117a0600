#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "tune/core/ids.hpp"

namespace tune {

/// Where things are in an experiment directory. docs/resuming.md describes the format.
class ExperimentDir {
 public:
  using Path = std::filesystem::path;

  static constexpr std::string_view description_name = "experiment.json";
  static constexpr std::string_view description_draft_name = "experiment.json.tmp";
  static constexpr std::string_view journal_name = "journal.jsonl";
  static constexpr std::string_view trials_name = "trials";
  static constexpr std::string_view params_name = "params.json";
  static constexpr std::string_view log_name = "output.log";
  /// Begins the name of a short-lived file that tests whether this directory has room, or whether a
  /// cluster's nodes see it.
  static constexpr std::string_view probe_prefix = ".probe_";
  /// Begins the name of a folder into which `tune.run` pickles a trainable.
  static constexpr std::string_view incoming_prefix = ".incoming_";
  static constexpr std::string_view staging_prefix = ".saving_";

  /// The paths that this gives are absolute.
  explicit ExperimentDir(const Path& root);

  [[nodiscard]] const Path& root() const { return root_; }
  [[nodiscard]] Path description() const { return root_ / description_name; }
  [[nodiscard]] Path journal() const { return root_ / journal_name; }
  [[nodiscard]] Path trials() const { return root_ / trials_name; }
  [[nodiscard]] Path trial(TrialId id) const;
  [[nodiscard]] Path log(TrialId id) const { return trial(id) / log_name; }
  [[nodiscard]] Path error(TrialId id) const { return trial(id) / "error.txt"; }
  [[nodiscard]] Path checkpoint(TrialId id, CheckpointId checkpoint) const;
  /// Where a checkpoint is written until it is committed. No other save has that name: over NFS, a
  /// worker might still find the last checkpoint under it.
  [[nodiscard]] Path staging(TrialId id, std::int64_t attempt, std::int64_t iteration) const;

  /// The function or class that `tune.run` was given, with its data. Only workers read it.
  [[nodiscard]] Path pickled() const { return root_ / "trainable"; }

  [[nodiscard]] Path report() const { return root_ / "report.html"; }
  /// Holds how many of the journal's facts the trials' event files cover.
  [[nodiscard]] Path events_mark() const { return root_ / ".tensorboard"; }

  /// The experiment that `tune confirm` runs.
  [[nodiscard]] Path confirmation() const { return root_ / "confirm"; }

  /// Where `tune replay` trains a trial again. The journal knows nothing of it.
  [[nodiscard]] Path replay(TrialId id) const { return trial(id) / "replay"; }

  /// Whether tune or a worker gives this name to a folder that it is writing or deleting.
  static bool is_temporary(const std::string& name);
  /// Whether tune gives this name to anything in the folder of a trial that has no checkpoint.
  static bool is_ours_in_trial(const std::string& name);
  /// The checkpoint that a folder of this name holds, if it is one.
  static std::optional<CheckpointId> checkpoint_named(std::string_view name);

 private:
  Path root_;
};

/// `tune_results/NAME`, with whatever in `name` could lead elsewhere replaced.
std::filesystem::path default_directory(std::string_view name);

}  // namespace tune
