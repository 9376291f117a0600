#include "tune/worker/cache.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tune/core/random.hpp"
#include "tune/worker/runtime.hpp"

namespace tune::worker {
namespace {

std::shared_ptr<const void> make_with_own_generators(
    const std::string& key, const std::function<std::shared_ptr<const void>()>& make) {
  Runtime& runtimes = all_runtimes();
  Json generators;
  runtimes.save_generators(generators);
  runtimes.seed(Random(0).split(key).below(1U << 31U));
  try {
    auto value = make();
    runtimes.load_generators(generators);
    return value;
  } catch (...) {
    runtimes.load_generators(generators);
    throw;
  }
}

}  // namespace

const void* Cache::find_or_make(const std::string& key, std::type_index type,
                                const std::function<std::shared_ptr<const void>()>& make) {
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    const Memory before = memory_outside();
    auto value = make_with_own_generators(key, make);
    const Memory after = memory_outside();
    inside_.host += after.host - before.host;
    inside_.device += after.device - before.device;
    found = entries_.emplace(key, Entry{.type = type, .value = std::move(value)}).first;
  }
  if (found->second.type != type) {
    throw Error(fmt::format("\"{}\" is already cached with another type. Use another key.", key));
  }
  return found->second.value.get();
}

Memory Cache::memory_outside() {
  const Memory all = gauge_.measure();
  return {.host = std::max<std::int64_t>(all.host - inside_.host, 0),
          .device = std::max<std::int64_t>(all.device - inside_.device, 0)};
}

}  // namespace tune::worker
