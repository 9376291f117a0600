#include "tune/worker/memory_gauge.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "tune/worker/runtime.hpp"

namespace tune::worker {

MemoryGauge::MemoryGauge() : statm_("/proc/self/statm", O_RDONLY) {}

Memory MemoryGauge::measure() {
  constexpr std::int64_t worth_trimming = 4 << 20;
  std::int64_t host = private_bytes();
  if (std::abs(host - trimmed_bytes_) > worth_trimming) {
    ::malloc_trim(0);
    host = trimmed_bytes_ = private_bytes();
  }
  return {.host = host, .device = all_runtimes().trim_device_memory()};
}

std::int64_t MemoryGauge::private_bytes() const {
  // The file begins with three counts of pages: mapped, resident, and resident but shared.
  std::array<char, 128> text{};
  if (::pread(statm_.number(), text.data(), text.size() - 1, 0) < 0) return 0;
  char* cursor = text.data();
  std::array<std::int64_t, 3> pages{};
  for (std::int64_t& count : pages) count = std::strtoll(cursor, &cursor, 10);
  return (pages[1] - pages[2]) * ::sysconf(_SC_PAGESIZE);
}

}  // namespace tune::worker
