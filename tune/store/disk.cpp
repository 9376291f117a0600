#include "tune/store/disk.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "tune/core/descriptor.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;

void check(const std::error_code& error, std::string_view verb, const fs::path& path) {
  if (error) throw SystemError(fmt::format("{} {}", verb, path.string()), error.value());
}

// Making a folder locks the one above even if it exists, so that is tried only when it must be.
Descriptor create(const fs::path& file, int flags) {
  flags |= O_WRONLY | O_CREAT;
  constexpr mode_t anyone = 0666;
  if (const int number = ::open(file.c_str(), flags | O_CLOEXEC, anyone); number >= 0)
    return {number, file.string()};
  std::error_code error;
  if (!fs::create_directory(file.parent_path(), error) && error) {
    fs::create_directories(file.parent_path(), error);
  }
  check(error, "create", file.parent_path());
  return {file, flags};
}

class LocalFile final : public AppendFile {
 public:
  explicit LocalFile(Descriptor file) : file_(std::move(file)) {}

  void append(std::string_view bytes) override { file_.write(bytes); }
  void truncate(std::uint64_t size) override {
    file_.check(::ftruncate(file_.number(), static_cast<off_t>(size)), "truncate");
  }

 private:
  Descriptor file_;
};

class LocalDisk final : public Disk {
 public:
  std::unique_ptr<AppendFile> open(const Path& file) override {
    return std::make_unique<LocalFile>(create(file, O_APPEND));
  }

  void write(const Path& file, std::string_view bytes) override {
    create(file, O_TRUNC).write(bytes);
  }

  void read_from(const Path& file, std::uint64_t skipped, const Consume& consume) override {
    const Descriptor source(file, O_RDONLY);
    if (skipped > 0)
      source.check(::lseek(source.number(), static_cast<off_t>(skipped), SEEK_SET), "read");
    std::string buffer(std::size_t{1} << 16U, '\0');
    while (const std::size_t count = source.read(buffer.data(), buffer.size())) {
      consume({buffer.data(), count});
    }
  }

  std::vector<Entry> list(const Path& folder) override {
    std::vector<Entry> entries;
    std::error_code error;
    for (fs::directory_iterator at(folder, error); !error && at != fs::end(at);
         at.increment(error)) {
      std::error_code gone;
      if (!at->is_symlink(gone) && at->is_directory(gone)) {
        entries.push_back({.name = at->path().filename(), .is_folder = true});
      } else if (const auto bytes = at->file_size(gone); !gone) {
        entries.push_back({.name = at->path().filename(), .bytes = bytes});
      }
    }
    if (error != std::errc::no_such_file_or_directory) check(error, "list", folder);
    std::ranges::sort(entries, {}, &Entry::name);
    return entries;
  }

  void rename(const Path& from, const Path& to) override {
    std::error_code error;
    fs::rename(from, to, error);
    check(error, "rename", from);
  }

  void remove(const Path& path) override {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  void sync(const Path& path) override {
    const Descriptor file(path, O_RDONLY);
    const long result = TEMP_FAILURE_RETRY(::fsync(file.number()));
    // Some file systems cannot sync a folder, and say so with EINVAL.
    if (result < 0 && errno != EINVAL) file.check(result, "sync");
  }

  bool is_full(const Path& folder) override {
    struct statvfs space{};
    if (::statvfs(folder.c_str(), &space) != 0) return false;
    const auto blocks = ::geteuid() == 0 ? space.f_bfree : space.f_bavail;
    return (space.f_blocks > 0 && blocks * space.f_frsize < 16384) ||
           (space.f_files > 0 && space.f_favail == 0);
  }
};

}  // namespace

std::string Disk::read_all(const Path& file) {
  std::string contents;
  read(file, [&](std::string_view piece) { contents += piece; });
  return contents;
}

bool Disk::holds(const Path& folder, std::string_view name) {
  return std::ranges::any_of(list(folder), [&](const Entry& entry) { return entry.name == name; });
}

Disk& local_disk() {
  static LocalDisk disk;
  return disk;
}

}  // namespace tune
