#pragma once

#include <cstdint>
#include <filesystem>

#include "tune/core/descriptor.hpp"

// The files that a trainable passes to `report`. brought.py does the same for Python.

namespace tune::worker {

/// Throws an Error unless `path` is a file, or a folder with something in it that does not hold
/// the trial's own `dir`.
void check_brought(const std::filesystem::path& path, const std::filesystem::path& dir);

/// Notices trials that run side by side and save to one path, as they do with "model.pt" in the
/// working directory. Each locks a byte of one file for each of its paths, until this is destroyed.
class Claims {
 public:
  /// Returns false if another running trial has claimed `path`. `dir` is the trial's own.
  bool add(const std::filesystem::path& path, const std::filesystem::path& dir);

 private:
  Descriptor file_;
};

enum class Sharing : std::uint8_t {
  /// Either side may be overwritten afterwards. Btrfs, XFS and ZFS share the blocks all the same.
  copy,
  /// Hard links, for files that nothing will write to again.
  link
};

/// Copies a file, or what a folder holds, into the folder `to`. It leaves out tune's own files,
/// follows links that lead outside, and makes everything writable.
void copy_into(const std::filesystem::path& from, const std::filesystem::path& to,
               Sharing sharing = Sharing::copy);

}  // namespace tune::worker
