#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "tune/core/error.hpp"

namespace tune {

/// A system call failed. The message reads "cannot `action`: cause".
class SystemError : public Error {
 public:
  /// `code` is an errno value.
  SystemError(std::string_view action, int code);
  [[nodiscard]] int code() const { return code_; }
  /// Whether the disk is full, or a quota or file size limit is reached.
  [[nodiscard]] bool is_out_of_space() const;

 private:
  int code_;
};

/// Owns a file descriptor. Its operations carry on after a signal, and throw SystemError.
class Descriptor {
 public:
  Descriptor() = default;
  /// `name` stands for it in messages.
  Descriptor(int number, std::string name) : number_(number), name_(std::move(name)) {}
  /// Opens `path` with the flags of open(2), and closed on exec.
  Descriptor(const std::filesystem::path& path, int flags);
  Descriptor(Descriptor&& other) noexcept { *this = std::move(other); }
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  /// Gives up ownership.
  int release() { return std::exchange(number_, -1); }

  /// Returns 0 only at the end.
  std::size_t read(char* buffer, std::size_t size) const;
  void write(std::string_view bytes) const;
  /// Call it after writing: NFS reports a failed write only here. The destructor ignores errors.
  void close();
  /// Throws the SystemError for `errno` if `result`, from a system call, is negative.
  void check(long result, std::string_view verb) const;

 private:
  int number_ = -1;
  std::string name_;
};

/// The file's contents, but no more than a little over `limit` bytes.
std::string read_file(const std::filesystem::path& path,
                      std::size_t limit = std::numeric_limits<std::size_t>::max());

/// Creates or overwrites a file.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// The same by a rename, so that a reader gets the old contents or the new, and never a part.
void replace_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace tune
