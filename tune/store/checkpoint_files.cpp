#include "tune/store/checkpoint_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/store/checksum.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

Json fingerprint(Disk& disk, const fs::path& file) {
  std::uint64_t size = 0;
  std::uint32_t sum = 0;
  disk.read(file, [&](std::string_view piece) {
    size += piece.size();
    sum = checksum(piece, sum);
  });
  return {{"bytes", size}, {"crc", fmt::format("{:08x}", sum)}};
}

void sync_and_list(Disk& disk, const fs::path& root, const std::string& prefix, Json& files) {
  for (const Disk::Entry& entry : disk.list(root / prefix)) {
    const std::string name = prefix + entry.name;
    if (entry.is_folder) {
      sync_and_list(disk, root, name + '/', files);
    } else if (name != manifest_name && is_utf8(name)) {
      // A name that is not UTF-8 cannot stand in JSON, so that file goes unchecked.
      files[name] = fingerprint(disk, root / name);
    }
    disk.sync(root / name);
  }
}

}  // namespace

void write_manifest(Disk& disk, const fs::path& checkpoint) {
  Json files = Json::object();
  sync_and_list(disk, checkpoint, "", files);
  disk.write(checkpoint / manifest_name, to_text(Json{{"files", files}}) + '\n');
  disk.sync(checkpoint / manifest_name);
  disk.sync(checkpoint);
}

std::optional<CheckpointId> seal_checkpoint(Disk& disk, const ExperimentDir& dir, TrialId trial,
                                            const fs::path& staging, CheckpointId id) {
  const auto contents = disk.list(dir.trial(trial));
  if (std::ranges::find(contents, staging.filename().string(), &Disk::Entry::name) ==
      contents.end())
    return std::nullopt;

  write_manifest(disk, staging);
  for (const Disk::Entry& entry : contents) {
    const auto taken = ExperimentDir::checkpoint_named(entry.name);
    if (taken && *taken >= id) id = {taken->value + 1};
  }
  disk.rename(staging, dir.checkpoint(trial, id));
  for (const fs::path& folder : {dir.trial(trial), dir.trials(), dir.root()}) disk.sync(folder);
  return id;
}

std::optional<std::string> find_damage(Disk& disk, const fs::path& checkpoint) {
  std::string name(manifest_name);
  try {
    const Json manifest = parse_json(disk.read_all(checkpoint / name));
    const Json* files = find_path(manifest, "files");
    if (files == nullptr || !files->is_object()) throw JsonError("it lists no files");
    for (const auto& [file, expected] : files->get_ref<const Json::object_t&>()) {
      name = file;
      if (fingerprint(disk, checkpoint / file) != expected) {
        return fmt::format("{} is not as it was saved", printable(name));
      }
    }
    return std::nullopt;
  } catch (const JsonError&) {
    return fmt::format("{} is not as it was saved", name);
  } catch (const SystemError& error) {
    // Anything else, such as a lack of descriptors or rights, says nothing about the checkpoint.
    const int code = error.code();
    if (code != ENOENT && code != ENOTDIR && code != EISDIR && code != EIO) throw;
    return fmt::format("{} is {}", printable(name), code == EIO ? "unreadable" : "missing");
  }
}

void sweep_checkpoints(Disk& disk, const ExperimentDir& dir, const TrialState& trial,
                       const std::vector<Disk::Entry>& contents) {
  for (const Disk::Entry& entry : contents) {
    const auto id = ExperimentDir::checkpoint_named(entry.name);
    const bool was_dropped =
        id && *id < trial.next_checkpoint &&
        !std::ranges::binary_search(trial.checkpoints, *id, {}, &Checkpoint::id);
    if (was_dropped || entry.name.starts_with(ExperimentDir::staging_prefix)) {
      disk.remove(dir.trial(trial.id) / entry.name);
    }
  }
}

}  // namespace tune
