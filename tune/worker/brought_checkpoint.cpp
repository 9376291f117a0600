#include "tune/worker/brought_checkpoint.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include <string>

#include "tune/core/descriptor.hpp"

namespace tune::worker {
namespace {

namespace fs = std::filesystem;

bool is_within(const fs::path& path, const fs::path& folder) {
  const fs::path relative = fs::weakly_canonical(path).lexically_relative(fs::canonical(folder));
  return !relative.empty() && *relative.begin() != "..";
}

void copy_one(const fs::path& from, const fs::path& to, Sharing sharing) {
  fs::remove(to);
  if (sharing == Sharing::link && !fs::is_symlink(from)) {
    std::error_code cannot_link;
    fs::create_hard_link(from, to, cannot_link);
    if (!cannot_link) return;
  }
  const bool is_cloned = ::ioctl(Descriptor(to, O_WRONLY | O_CREAT).number(), FICLONE,
                                 Descriptor(from, O_RDONLY).number()) == 0;
  if (!is_cloned) fs::copy_file(from, to, fs::copy_options::overwrite_existing);
  fs::permissions(to, fs::status(from).permissions() | fs::perms::owner_write);
}

void copy_folder(const fs::path& from, const fs::path& to, const fs::path& root, Sharing sharing) {
  fs::create_directories(to);
  for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
    const std::string name = entry.path().filename();
    if (from == root && (name.starts_with(".tune-") || name.starts_with(".rank_"))) continue;
    if (entry.is_symlink() && is_within(entry, root) && is_within(from, root)) {
      fs::create_symlink(fs::relative(entry, from), to / name);
    } else if (entry.is_directory()) {
      copy_folder(entry, to / name, root, entry.is_symlink() ? Sharing::copy : sharing);
    } else if (entry.is_regular_file()) {
      copy_one(entry, to / name, sharing);
    }
  }
}

}  // namespace

void check_brought(const fs::path& path, const fs::path& dir) {
  const auto refuse = [&](std::string_view cause) {
    throw Error(fmt::format("report() got the checkpoint \"{}\", which {}", path.string(), cause));
  };
  if (fs::is_regular_file(path)) return;
  if (!fs::is_directory(path)) refuse("does not exist. Save it first.");
  if (is_within(dir, path)) refuse("holds tune's own files too. Save into a folder of its own.");
  if (fs::is_empty(path)) refuse("is empty. Save into it first.");
}

void copy_into(const fs::path& from, const fs::path& to, Sharing sharing) {
  fs::create_directories(to);
  if (fs::is_directory(from)) {
    copy_folder(from, to, from, sharing);
  } else {
    copy_one(from, to / from.filename(), sharing);
  }
}

}  // namespace tune::worker
