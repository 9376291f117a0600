#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace tune {

/// A file that is open for appending.
class AppendFile {
 public:
  AppendFile() = default;
  AppendFile(const AppendFile&) = delete;
  AppendFile& operator=(const AppendFile&) = delete;
  virtual ~AppendFile() = default;

  /// If this throws, a first part of `bytes` may have been written.
  virtual void append(std::string_view bytes) = 0;
  virtual void truncate(std::uint64_t size) = 0;
  [[nodiscard]] virtual std::uint64_t size() const = 0;
  /// False once `path` names another file or none: this one was moved, deleted or replaced.
  [[nodiscard]] virtual bool is_at(const std::filesystem::path& path) const = 0;
};

/// Files, real or simulated. It may be used from several threads, and throws SystemError. A file's
/// contents survive a power cut once it is synced, and its name once its folder is.
class Disk {
 public:
  using Path = std::filesystem::path;
  using Consume = std::function<void(std::string_view)>;

  struct Entry {
    std::string name;
    bool is_folder = false;
    std::uint64_t bytes = 0;
  };

  Disk() = default;
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  virtual ~Disk() = default;

  /// Creates the file and the folders above it, where they are missing.
  virtual std::unique_ptr<AppendFile> open(const Path& file) = 0;
  /// The same, and replaces the file's contents.
  virtual void write(const Path& file, std::string_view bytes) = 0;
  /// Hands the file's contents after the first `skipped` bytes to `consume`, in pieces.
  virtual void read_from(const Path& file, std::uint64_t skipped, const Consume& consume) = 0;
  /// The files and folders in `folder`, by name; none if it is missing. A link is not a folder.
  virtual std::vector<Entry> list(const Path& folder) = 0;
  /// Whatever has that path, a link too; without its size.
  virtual std::optional<Entry> look_up(const Path& path) = 0;
  virtual void rename(const Path& from, const Path& to) = 0;
  /// Removes as much as it can of `path` and what is in it, even if read-only, and does not throw.
  virtual void remove(const Path& path) = 0;
  virtual void sync(const Path& path) = 0;
  /// Syncs `paths`, which are in `folder`. It may return early once `stop` is requested.
  virtual void sync_all(const Path& folder, const std::vector<Path>& paths,
                        const std::stop_token& stop);
  /// Prepares a folder that a trainable wrote for a manifest and a new name: makes it writable, and
  /// makes its absolute links into itself relative.
  virtual void adopt(const Path& /*folder*/) {}
  /// Whether the file system that holds `folder` has room for a file of that size.
  virtual bool has_room(const Path& folder, std::uint64_t bytes) = 0;

  void read(const Path& file, const Consume& consume) { read_from(file, 0, consume); }
  std::string read_all(const Path& file);
  bool holds(const Path& folder, std::string_view name) {
    return look_up(folder / name).has_value();
  }
  bool is_full(const Path& folder) { return !has_room(folder, 16384); }
};

/// This machine's files.
Disk& local_disk();

}  // namespace tune
