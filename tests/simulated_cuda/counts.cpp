#include "tests/simulated_cuda/counts.hpp"

#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>

namespace simulated_cuda {
namespace {

struct Counts {
  std::mutex mutex;
  std::map<std::string, std::int64_t> launches;
  std::map<std::string, std::int64_t> copies;
};

Counts& counts() {
  static auto* all = new Counts;
  return *all;
}

thread_local int depth = 0;

[[gnu::destructor]] void write_counts() {
  const char* path = std::getenv("SIMULATED_CUDA_COUNTS");
  if (path == nullptr) return;
  const std::scoped_lock lock(counts().mutex);
  std::ofstream file(path, std::ios::app);
  for (const auto& [op, count] : counts().launches) file << "launch " << count << ' ' << op << '\n';
  for (const auto& [cause, count] : counts().copies)
    file << "copy " << count << ' ' << cause << '\n';
}

}  // namespace

Launches::Launches(const std::string& op, std::int64_t count) {
  if (depth++ > 0 || count == 0) return;
  const std::scoped_lock lock(counts().mutex);
  counts().launches[op] += count;
}

Launches::~Launches() { --depth; }

void count_blocking_copy(const std::string& cause) {
  if (depth > 0) return;
  const std::scoped_lock lock(counts().mutex);
  ++counts().copies[cause];
}

}  // namespace simulated_cuda
