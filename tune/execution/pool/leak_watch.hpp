#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace tune {

/// Detects a leak from the memory that a worker holds between trials.
class LeakWatch {
 public:
  /// `start` is the memory of a worker with no leak. By default it is the first reading.
  explicit LeakWatch(std::optional<std::int64_t> start = std::nullopt) : start_(start) {}

  /// True once the memory has grown by a lot, or has kept growing by a little.
  bool is_leaking(std::int64_t bytes) {
    if (!start_) start_ = peak_ = bytes;
    rises_ = bytes > peak_ + noticeable_rise ? rises_ + 1 : 0;
    peak_ = std::max(peak_, bytes);
    return rises_ >= 3 || bytes > *start_ + allowance;
  }

 private:
  static constexpr std::int64_t noticeable_rise = std::int64_t{4} << 20U;
  // Enough for the workspaces that cuBLAS and cuDNN keep, of 32 MiB a thread on an H100. They
  // cannot be freed instead: a CUDA graph that outlives its trial holds their addresses.
  static constexpr std::int64_t allowance = std::int64_t{256} << 20U;

  std::optional<std::int64_t> start_;
  std::int64_t peak_ = 0;
  int rises_ = 0;
};

}  // namespace tune
