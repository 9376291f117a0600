#pragma once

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
  }

  void write(std::string_view bytes) {
    if (!file_) file_ = disk_->open(path_);
    file_->append(bytes);
    tail_ += bytes;
    if (tail_.size() > tail_size) tail_.erase(0, tail_.size() - tail_size);
  }

  /// The end of what this trial wrote.
  [[nodiscard]] const std::string& tail() const { return tail_; }

 private:
  static constexpr std::size_t tail_size = 4096;

  Disk* disk_;
  std::filesystem::path path_;
  std::unique_ptr<AppendFile> file_;
  std::string tail_;
};

}  // namespace tune
