#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "tune/core/experiment_state.hpp"
#include "tune/store/disk.hpp"
#include "tune/store/experiment_dir.hpp"

// A checkpoint is an opaque folder, with a manifest of its files' sizes and checksums.

namespace tune {

inline constexpr std::string_view manifest_name = ".tune-manifest.json";

/// Lists the files of a checkpoint in its manifest, and syncs them.
void write_manifest(Disk& disk, const std::filesystem::path& checkpoint);

/// Gives the folder `staging` a manifest, syncs it, and renames it to the trial's first free
/// checkpoint from `id` on, which it returns; or nothing, if there is no such folder.
std::optional<CheckpointId> seal_checkpoint(Disk& disk, const ExperimentDir& dir, TrialId trial,
                                            const std::filesystem::path& staging, CheckpointId id);

/// What is wrong with a sealed checkpoint, if anything. Files that were added to it are no harm.
std::optional<std::string> find_damage(Disk& disk, const std::filesystem::path& checkpoint);

/// Removes what a killed run left in a trial's folder: half-written checkpoints, and dropped ones.
/// One that the journal has never heard of stays, since it may be all that is left of some work.
void sweep_checkpoints(Disk& disk, const ExperimentDir& dir, const TrialState& trial,
                       const std::vector<Disk::Entry>& contents);

}  // namespace tune
