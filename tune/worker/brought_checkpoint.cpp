#include "tune/worker/brought_checkpoint.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <functional>
#include <string>

namespace tune::worker {
namespace {

namespace fs = std::filesystem;

bool is_within(const fs::path& inner, const fs::path& outer) {
  const fs::path relative = fs::weakly_canonical(inner).lexically_relative(fs::canonical(outer));
  return !relative.empty() && *relative.begin() != "..";
}

void check_is_free(const fs::path& path) {
  if (fs::exists(path)) {
    throw Error(fmt::format("\"{}\" is both in the checkpoint and in the tracked state.",
                            path.filename().string()));
  }
}

void copy_one(const fs::path& from, const fs::path& to, Sharing sharing) {
  // A file that has another link may be written through that.
  if (sharing == Sharing::link && !fs::is_symlink(from) && fs::hard_link_count(from) == 1) {
    std::error_code cannot_link;
    fs::create_hard_link(from, to, cannot_link);
    if (!cannot_link) return;
  }
  const bool is_cloned = ::ioctl(Descriptor(to, O_WRONLY | O_CREAT).number(), FICLONE,
                                 Descriptor(from, O_RDONLY).number()) == 0;
  if (!is_cloned) fs::copy_file(from, to, fs::copy_options::overwrite_existing);
  fs::permissions(to, fs::status(from).permissions() | fs::perms::owner_write);
  // Code often resumes from the newest file in a folder.
  fs::last_write_time(to, fs::last_write_time(from));
}

void copy_folder(const fs::path& from, const fs::path& to, const fs::path& root, Sharing sharing) {
  fs::create_directories(to);
  for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
    const std::string name = entry.path().filename();
    if (from == root && (name.starts_with(".tune-") || name.starts_with(".rank_"))) continue;
    check_is_free(to / name);
    if (entry.is_symlink() && is_within(entry, root) && is_within(from, root)) {
      fs::create_symlink(fs::relative(entry, from), to / name);
    } else if (entry.is_directory()) {
      copy_folder(entry, to / name, root, entry.is_symlink() ? Sharing::copy : sharing);
      fs::last_write_time(to / name, entry.last_write_time());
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

bool Claims::add(const fs::path& path, const fs::path& dir) {
  fs::create_directories(dir);
  if (is_within(path, dir)) return true;
  if (!file_.is_open()) file_ = Descriptor(dir.parent_path() / ".tune-claims", O_WRONLY | O_CREAT);
  const std::size_t place = std::hash<std::string>()(fs::canonical(path)) >> 8U;
  struct flock lock{
      .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(place), .l_len = 1};
  const int result = ::fcntl(file_.number(), F_SETLK, &lock);
  if (result < 0 && (errno == EAGAIN || errno == EACCES)) return false;
  file_.check(result, "lock");
  return true;
}

void copy_into(const fs::path& from, const fs::path& to, Sharing sharing) {
  fs::create_directories(to);
  if (fs::is_directory(from)) {
    copy_folder(from, to, from, sharing);
  } else {
    check_is_free(to / from.filename());
    copy_one(from, to / from.filename(), sharing);
  }
}

}  // namespace tune::worker
