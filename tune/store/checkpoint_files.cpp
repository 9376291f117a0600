#include "tune/store/checkpoint_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <functional>
#include <vector>

#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/store/checksum.hpp"
#include "tune/store/utf8.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

void check_not_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error("the run was stopped.");
}

Json fingerprint(Disk& disk, const fs::path& file, const std::stop_token& stop) {
  std::uint64_t size = 0;
  std::uint32_t sum = 0;
  disk.read(file, [&](std::string_view piece) {
    check_not_stopped(stop);
    size += piece.size();
    sum = checksum(piece, sum);
  });
  return {{"bytes", size}, {"crc", fmt::format("{:08x}", sum)}};
}

// Everything below `root`, each named by its path from there.
std::vector<Disk::Entry> list_tree(Disk& disk, const fs::path& root) {
  std::vector<Disk::Entry> entries = disk.list(root);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!entries[i].is_folder) continue;
    const std::string folder = entries[i].name;
    for (Disk::Entry& entry : disk.list(root / folder)) {
      entry.name = folder + '/' + entry.name;
      entries.push_back(std::move(entry));
    }
  }
  return entries;
}

// A name that is not UTF-8 cannot stand in JSON, so that file goes unchecked.
bool belongs_in_manifest(const Disk::Entry& entry) {
  return !entry.is_folder && entry.name != manifest_name && is_utf8(entry.name);
}

Json read_listed_files(Disk& disk, const fs::path& checkpoint) {
  Json manifest = parse_json(disk.read_all(checkpoint / manifest_name));
  Json* files = find_path(manifest, "files");
  if (files == nullptr || !files->is_object()) throw JsonError("it lists no files");
  return std::move(*files);
}

// These come from what the trainable did to its files, not from the state of the disk or the
// process.
bool is_caused_by_contents(const SystemError& error) {
  return std::ranges::count(std::array{ENOENT, ENOTDIR, EISDIR, EACCES, ELOOP, ENAMETOOLONG},
                            error.code()) > 0;
}

}  // namespace

void write_manifest(Disk& disk, const fs::path& checkpoint, const std::stop_token& stop) {
  Json files = Json::object();
  std::vector<fs::path> paths;
  for (const Disk::Entry& entry : list_tree(disk, checkpoint)) {
    const fs::path& path = paths.emplace_back(checkpoint / entry.name);
    if (belongs_in_manifest(entry)) files[entry.name] = fingerprint(disk, path, stop);
  }
  disk.write(checkpoint / manifest_name, to_text(Json{{"files", files}}) + '\n');
  paths.insert(paths.end(), {checkpoint / manifest_name, checkpoint});
  disk.sync_all(checkpoint, paths, stop);
  check_not_stopped(stop);
}

Sealed seal_checkpoint(Disk& disk, const ExperimentDir& dir, TrialId trial, const fs::path& staging,
                       CheckpointId id, const std::stop_token& stop) {
  try {
    // Over NFS, listing a folder makes this machine see what another has just written in it.
    auto saved = disk.look_up(staging);
    if (!saved && !disk.list(dir.trial(trial)).empty()) saved = disk.look_up(staging);
    if (!saved) return BadSave{"said that it had saved, but the checkpoint is not there"};
    if (!saved->is_folder)
      return BadSave{"saved a file in place of the checkpoint's folder. Write files into it."};

    disk.adopt(staging);
    write_manifest(disk, staging, stop);
    while (disk.look_up(dir.checkpoint(trial, id))) ++id.value;
    disk.rename(staging, dir.checkpoint(trial, id));
  } catch (const SystemError& error) {
    if (!is_caused_by_contents(error)) throw;
    return BadSave{fmt::format(
        "saved a checkpoint that tune cannot read ({}). Its files must be readable, and must not "
        "change after the save has returned.",
        error.what())};
  }
  for (const fs::path& folder : {dir.trial(trial), dir.trials(), dir.root()}) disk.sync(folder);
  return id;
}

std::optional<std::string> find_damage(Disk& disk, const fs::path& checkpoint,
                                       const std::stop_token& stop) {
  std::string name(manifest_name);
  try {
    const Json files = read_listed_files(disk, checkpoint);
    for (const auto& [file, expected] : files.get_ref<const Json::object_t&>()) {
      name = file;
      if (fingerprint(disk, checkpoint / file, stop) != expected) {
        return fmt::format("{} is not as it was saved", printable(name));
      }
    }
    return std::nullopt;
  } catch (const JsonError&) {
    return fmt::format("{} is not as it was saved", name);
  } catch (const SystemError& error) {
    // A lack of rights or of descriptors says nothing about the checkpoint.
    const int code = error.code();
    if (code == EACCES || (code != EIO && !is_caused_by_contents(error))) throw;
    return fmt::format("{} is {}", printable(name), code == EIO ? "unreadable" : "missing");
  }
}

void delete_checkpoint(Disk& disk, const fs::path& checkpoint) {
  try {
    const Json listed = read_listed_files(disk, checkpoint);
    std::vector<Disk::Entry> files = list_tree(disk, checkpoint);
    std::erase_if(files, std::not_fn(belongs_in_manifest));
    const auto foreign_count = std::erase_if(files, [&](const Disk::Entry& file) {
      const auto entry = listed.find(file.name);
      return entry == listed.end() || !entry->contains("bytes") || entry->at("bytes") != file.bytes;
    });
    if (foreign_count > 0) {
      for (const Disk::Entry& file : files) disk.remove(checkpoint / file.name);
      disk.remove(checkpoint / manifest_name);
      return;
    }
    // Renamed first, so that a resume knows what is left after a kill, even without the manifest.
    const fs::path trash =
        checkpoint.parent_path() /
        fmt::format("{}{}", ExperimentDir::staging_prefix, checkpoint.filename().string());
    disk.remove(trash);
    disk.rename(checkpoint, trash);
    disk.remove(trash);
  } catch (const Error&) {
    return;  // without its manifest, nothing shows that tune wrote the folder
  }
}

}  // namespace tune
