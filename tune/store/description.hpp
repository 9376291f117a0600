#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "tune/core/json.hpp"
#include "tune/core/result.hpp"
#include "tune/store/disk.hpp"
#include "tune/store/experiment_dir.hpp"

namespace tune {

/// The version of the experiment directory that this release writes.
inline constexpr std::int64_t format_version = 1;

/// What `experiment.json` holds.
struct Description {
  /// The resolved config.
  Json config;
  /// Where the config's relative paths start. If that folder has gone, this is where it would be
  /// had it moved along with the experiment.
  std::filesystem::path base_dir;

  [[nodiscard]] Objective objective() const;
};

/// Nothing if the directory is missing, empty or half made. Throws a UsageError if it holds
/// something else, a newer format or a damaged description.
std::optional<Description> find_description(Disk& disk, const ExperimentDir& dir);

/// The same, but a directory with no experiment is a UsageError too.
Description read_description(Disk& disk, const ExperimentDir& dir);

/// Replaces the description at one stroke, and durably.
void write_description(Disk& disk, const ExperimentDir& dir, const Description& description);

}  // namespace tune
