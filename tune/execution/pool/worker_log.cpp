#include "tune/execution/pool/worker_log.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tune/core/descriptor.hpp"

namespace tune {

void WorkerLog::write(std::string_view bytes) {
  constexpr std::size_t tail_size = 4096;
  tail_ += bytes;
  bytes_since_mark_ += bytes.size();
  if (tail_.size() > tail_size) tail_.erase(0, tail_.size() - tail_size);
  try {
    append_to_file(bytes);
  } catch (const SystemError& error) {
    if (error.is_out_of_space()) throw;
    file_.reset();
  }
}

std::string_view WorkerLog::tail_since_mark() const {
  return std::string_view(tail_).substr(tail_.size() - std::min(bytes_since_mark_, tail_.size()));
}

void WorkerLog::append_to_file(std::string_view bytes) {
  if (!file_) {
    file_ = disk_->open(path_);
    file_bytes_ = file_->size();
  }
  if (file_bytes_ + bytes.size() > max_bytes_) cut_middle();
  file_->append(bytes);
  file_bytes_ += bytes.size();
}

void WorkerLog::cut_middle() {
  const std::uint64_t head = max_bytes_ / 2;
  const std::uint64_t tail = max_bytes_ / 64;
  if (const std::uint64_t size = file_->size(); size > head + tail) {
    std::string kept = fmt::format(
        "\n[tune: output is left out here, to keep this log under {} MiB]\n", max_bytes_ >> 20U);
    disk_->read_from(path_, size - tail, [&](std::string_view piece) { kept += piece; });
    file_->truncate(head);
    file_->append(kept);
  }
  file_bytes_ = file_->size();
}

}  // namespace tune
