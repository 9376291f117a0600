#include "tune/store/disk.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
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

// mkdir locks the parent folder even if the folder exists, so try to open the file first.
Descriptor create(const fs::path& file, int flags) {
  flags |= O_WRONLY | O_CREAT | O_NONBLOCK;  // a named pipe in the file's place must not block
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

void make_writable(const fs::path& folder) {
  std::error_code ignored;
  fs::permissions(folder, fs::perms::owner_all, fs::perm_options::add, ignored);
}

// Calls `visit` for everything below `folder`, a folder before its contents. It skips on errors.
void walk(const fs::path& folder, const std::function<void(const fs::directory_entry&)>& visit) {
  std::error_code error;
  for (fs::recursive_directory_iterator at(folder, error); !error && at != fs::end(at);
       at.increment(error))
    visit(*at);
}

// fsync cannot be interrupted, so a large file is first written out piece by piece.
void write_out(const fs::path& path, const std::stop_token& stop) {
  constexpr std::uintmax_t piece = 16U << 20U;
  std::error_code is_no_file;
  const std::uintmax_t size = fs::file_size(path, is_no_file);
  if (is_no_file || size <= piece) return;
  const Descriptor file(path, O_RDONLY);
  for (std::uintmax_t done = 0; done < size && !stop.stop_requested(); done += piece) {
    const int result = ::sync_file_range(file.number(), static_cast<off_t>(done), piece,
                                         SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
    // A write error is reported only once. Any other means that the file system lacks this call.
    if (result < 0 && (errno == EIO || errno == ENOSPC || errno == EDQUOT))
      file.check(result, "sync");
  }
}

class LocalFile final : public AppendFile {
 public:
  explicit LocalFile(Descriptor file) : file_(std::move(file)) {}

  void append(std::string_view bytes) override { file_.write(bytes); }
  void truncate(std::uint64_t size) override {
    file_.check(::ftruncate(file_.number(), static_cast<off_t>(size)), "truncate");
  }
  [[nodiscard]] std::uint64_t size() const override {
    return static_cast<std::uint64_t>(status().st_size);
  }
  [[nodiscard]] bool is_at(const fs::path& path) const override {
    struct stat named{};
    if (::stat(path.c_str(), &named) != 0) return false;
    const struct stat own = status();
    return named.st_dev == own.st_dev && named.st_ino == own.st_ino;
  }

 private:
  [[nodiscard]] struct stat status() const {
    struct stat status{};
    file_.check(::fstat(file_.number(), &status), "examine");
    return status;
  }

  Descriptor file_;
};

class LocalDisk final : public Disk {
 public:
  std::unique_ptr<AppendFile> open(const Path& file) override {
    return std::make_unique<LocalFile>(create(file, O_APPEND));
  }

  void write(const Path& file, std::string_view bytes) override {
    Descriptor target = create(file, O_TRUNC);
    target.write(bytes);
    target.close();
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

  std::optional<Entry> look_up(const Path& path) override {
    std::error_code error;
    const fs::file_status status = fs::symlink_status(path, error);
    if (status.type() == fs::file_type::not_found) return std::nullopt;
    check(error, "examine", path);
    return Entry{.name = path.filename(), .is_folder = fs::is_directory(status)};
  }

  void rename(const Path& from, const Path& to) override {
    std::error_code error;
    fs::rename(from, to, error);
    check(error, "rename", from);
  }

  void remove(const Path& path) override {
    std::error_code error;
    fs::remove_all(path, error);
    if (!error || fs::is_symlink(path, error)) return;
    make_writable(path);
    walk(path, [&](const fs::directory_entry& entry) {
      if (!entry.is_symlink(error) && entry.is_directory(error)) make_writable(entry);
    });
    fs::remove_all(path, error);
  }

  void sync(const Path& path) override {
    const Descriptor file(path, O_RDONLY);
    const long result = TEMP_FAILURE_RETRY(::fsync(file.number()));
    // Some file systems cannot sync a folder, and say so with EINVAL.
    if (result < 0 && errno != EINVAL) file.check(result, "sync");
  }

  void sync_all(const Path& folder, const std::vector<Path>& paths,
                const std::stop_token& stop) override {
    for (const Path& path : paths) write_out(path, stop);
    // Each fsync is a commit of the file system's journal. One syncfs serves them all, but also
    // waits for other programs' writes.
    constexpr std::size_t most_fsyncs = 32;
    if (paths.size() <= most_fsyncs || stop.stop_requested()) {
      Disk::sync_all(folder, paths, stop);
      return;
    }
    const Descriptor any(folder, O_RDONLY);
    any.check(::syncfs(any.number()), "sync");
  }

  void adopt(const Path& folder) override {
    make_writable(folder);
    std::vector<std::pair<Path, Path>> links;
    std::error_code error;
    walk(folder, [&](const fs::directory_entry& entry) {
      if (!entry.is_symlink(error)) return;
      const Path target = fs::read_symlink(entry, error).lexically_normal();
      const Path inside = target.lexically_relative(folder);
      if (target.is_absolute() && !inside.empty() && *inside.begin() != "..")
        links.emplace_back(entry, target.lexically_relative(entry.path().parent_path()));
    });
    for (const auto& [link, target] : links) {
      if (fs::remove(link, error)) fs::create_symlink(target, link, error);
      check(error, "rewrite the link", link);
    }
  }

  bool has_room(const Path& folder, std::uint64_t bytes) override {
    struct statvfs space{};
    if (::statvfs(folder.c_str(), &space) != 0) return true;
    const auto blocks = ::geteuid() == 0 ? space.f_bfree : space.f_bavail;
    return (space.f_blocks == 0 || blocks * space.f_frsize >= bytes) &&
           (space.f_files == 0 || space.f_favail > 0);
  }
};

}  // namespace

void Disk::sync_all(const Path& /*folder*/, const std::vector<Path>& paths,
                    const std::stop_token& stop) {
  for (const Path& path : paths) {
    if (!stop.stop_requested()) sync(path);
  }
}

std::string Disk::read_all(const Path& file) {
  std::string contents;
  read(file, [&](std::string_view piece) { contents += piece; });
  return contents;
}

Disk& local_disk() {
  static LocalDisk disk;
  return disk;
}

}  // namespace tune
