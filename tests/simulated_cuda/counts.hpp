#pragma once

#include <cstdint>
#include <string>

// If SIMULATED_CUDA_COUNTS names a file, each process appends its counts to it as it exits, in
// lines of "launch COUNT OP" and "copy COUNT CAUSE".

namespace simulated_cuda {

/// Counts the kernel launches of one op. Ops that run while it lives are how the CPU does the
/// work, and are not counted.
class Launches {
 public:
  explicit Launches(const std::string& op, std::int64_t count = 1);
  Launches(const Launches&) = delete;
  Launches& operator=(const Launches&) = delete;
  ~Launches();
};

/// Counts a copy for which the host would wait until the device has caught up.
void count_blocking_copy(const std::string& cause);

}  // namespace simulated_cuda
