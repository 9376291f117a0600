#pragma once

#include <cstdint>

#include "tune/core/descriptor.hpp"

namespace tune::worker {

struct Memory {
  std::int64_t host = 0;
  std::int64_t device = 0;
};

/// Measures the memory that this process holds.
class MemoryGauge {
 public:
  MemoryGauge();

  /// First hands back what the allocators keep for later, so that what is left is in use.
  Memory measure();

 private:
  [[nodiscard]] std::int64_t private_bytes() const;

  Descriptor statm_;
  std::int64_t trimmed_bytes_ = 0;
};

}  // namespace tune::worker
