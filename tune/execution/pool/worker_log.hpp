#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "tune/store/disk.hpp"

namespace tune {

/// Writes a worker's output to the log of the trial that it runs, which is made on first write. A
/// log that would exceed `max_bytes` is cut to its first half and its last 64th, with a note
/// between.
class WorkerLog {
 public:
  WorkerLog(Disk& disk, std::filesystem::path path, std::uint64_t max_bytes = 64U << 20U)
      : disk_(&disk), max_bytes_(max_bytes), path_(std::move(path)) {}

  /// Throws only if the disk is full. A log that the trainable has made unwritable is skipped.
  void write(std::string_view bytes);

  /// The end of what this trial wrote.
  [[nodiscard]] const std::string& tail() const { return tail_; }

  void mark() { bytes_since_mark_ = 0; }
  /// The part of `tail` that was written after the last `mark`.
  [[nodiscard]] std::string_view tail_since_mark() const;

 private:
  void append_to_file(std::string_view bytes);
  void cut_middle();

  Disk* disk_;
  std::uint64_t max_bytes_;
  std::filesystem::path path_;
  std::unique_ptr<AppendFile> file_;
  std::uint64_t file_bytes_ = 0;
  std::string tail_;
  std::size_t bytes_since_mark_ = 0;
};

}  // namespace tune
