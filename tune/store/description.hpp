#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tune/core/json.hpp"
#include "tune/core/objective.hpp"
#include "tune/store/disk.hpp"
#include "tune/store/experiment_dir.hpp"

namespace tune {

/// The version of the experiment directory that this release writes.
inline constexpr std::int64_t format_version = 2;

/// A setting that overrides the config file until the user edits that key. Pins let the same
/// command resume a run with its old defaults, and delete no checkpoint.
struct Pin {
  /// A JSON pointer into the config.
  std::string path;
  /// What the file has there; null for nothing.
  Json written;
  Json value;
};

/// What a config has at a Pin's path, or null.
inline Json value_at(const Json& config, const std::string& path) {
  const Json::json_pointer pointer(path);
  return config.contains(pointer) ? config.at(pointer) : Json();
}

/// What `experiment.json` holds.
struct Description {
  /// The resolved config.
  Json config;
  /// Where the config's relative paths start. If the project was moved or copied along with the
  /// experiment, this is its new folder.
  std::filesystem::path base_dir;
  /// The name of the config's file in that folder, if it came from one.
  std::optional<std::string> config_file;
  /// The `project_checksum` at the latest run.
  std::optional<std::string> source_crc;
  /// The `source_checksums` at the latest run.
  Json sources = Json::object();
  /// The command that serves the trainable, if a C++ program has registered its name.
  std::optional<std::vector<std::string>> served_by;
  std::vector<Pin> pins;
  /// As in Objective.
  bool ranks_summaries = true;
  /// The format on the disk. An older description is migrated in memory as it is read.
  std::int64_t format = format_version;

  [[nodiscard]] Objective objective() const;
};

/// Nothing if the directory is missing, empty or half made. Throws a UsageError if it holds
/// something else, a newer format or a damaged description.
std::optional<Description> find_description(Disk& disk, const ExperimentDir& dir);

/// The same, but a directory with no experiment is a UsageError too.
Description read_description(Disk& disk, const ExperimentDir& dir);

/// What `write_description` would write.
std::string description_text(const ExperimentDir& dir, const Description& description);

/// Replaces experiment.json atomically, and syncs it.
void write_description(Disk& disk, const ExperimentDir& dir, const Description& description);

}  // namespace tune
