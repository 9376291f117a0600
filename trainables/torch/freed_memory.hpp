#pragma once

#include <malloc.h>

namespace tune {

/// For a program's `main`. Otherwise each step hands its tensors back to the system, and faults
/// them in again.
inline void keep_freed_memory() {
  constexpr int kept_bytes = 32 << 20;
  ::mallopt(M_MMAP_THRESHOLD, kept_bytes);
  ::mallopt(M_TRIM_THRESHOLD, kept_bytes);
}

}  // namespace tune
