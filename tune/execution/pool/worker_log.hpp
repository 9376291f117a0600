#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "tune/store/disk.hpp"

namespace tune {

/// Takes a worker's output to the log of the trial that it runs, which is made on first write.
class WorkerLog {
 public:
  explicit WorkerLog(Disk& disk) : disk_(&disk) {}

  void switch_to(std::filesystem::path path) {
    path_ = std::move(path);
    file_.reset();
    tail_.clear();
    mark();
  }

  void write(std::string_view bytes) {
    if (!file_) file_ = disk_->open(path_);
    file_->append(bytes);
    tail_ += bytes;
    bytes_since_mark_ += bytes.size();
    if (tail_.size() > tail_size) tail_.erase(0, tail_.size() - tail_size);
  }

  /// The end of what this trial wrote.
  [[nodiscard]] const std::string& tail() const { return tail_; }

  void mark() { bytes_since_mark_ = 0; }
  /// The part of `tail` that was written after the last `mark`.
  [[nodiscard]] std::string_view tail_since_mark() const {
    return std::string_view(tail_).substr(tail_.size() - std::min(bytes_since_mark_, tail_.size()));
  }

 private:
  static constexpr std::size_t tail_size = 4096;

  Disk* disk_;
  std::filesystem::path path_;
  std::unique_ptr<AppendFile> file_;
  std::string tail_;
  std::size_t bytes_since_mark_ = 0;
};

}  // namespace tune
