#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <variant>

#include "tune/store/disk.hpp"
#include "tune/store/experiment_dir.hpp"

// A checkpoint is an opaque folder, with a manifest of its files' sizes and checksums. The
// functions that take a `stop` token throw an Error once that is requested.

namespace tune {

inline constexpr std::string_view manifest_name = ".tune-manifest.json";

/// Lists the files of a checkpoint in its manifest, and syncs them.
void write_manifest(Disk& disk, const std::filesystem::path& checkpoint,
                    const std::stop_token& stop = {});

/// What the trainable saved cannot be a checkpoint. `problem` completes "the worker …".
struct BadSave {
  std::string problem;
};
using Sealed = std::variant<CheckpointId, BadSave>;

/// Gives the folder `staging` a manifest, syncs it, and renames it to the trial's first free
/// checkpoint from `id` on. It throws only for faults of the disk, which are not the trial's.
Sealed seal_checkpoint(Disk& disk, const ExperimentDir& dir, TrialId trial,
                       const std::filesystem::path& staging, CheckpointId id,
                       const std::stop_token& stop);

/// What is wrong with a sealed checkpoint, if anything. Files that were added to it are no harm.
std::optional<std::string> find_damage(Disk& disk, const std::filesystem::path& checkpoint,
                                       const std::stop_token& stop = {});

/// Deletes the files that the checkpoint's manifest lists, and the folder if no others are in it.
/// A trainable may write to a folder of the same name in `trial.dir`, and those files stay.
void delete_checkpoint(Disk& disk, const std::filesystem::path& checkpoint);

}  // namespace tune
