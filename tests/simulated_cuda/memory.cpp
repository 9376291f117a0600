#include "tests/simulated_cuda/memory.hpp"

#include <c10/core/impl/alloc_cpu.h>

#include <cstring>
#include <map>
#include <mutex>
#include <thread>

#include "tests/simulated_cuda/devices.hpp"

namespace simulated_cuda {
namespace {

using c10::DeviceIndex;
using c10::CachingDeviceAllocator::DeviceStats;

constexpr std::uintptr_t device_bit = std::uintptr_t{1} << 62U;

void* as_pointer(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

class Memory final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    const c10::Device device(c10::kCUDA, checked(-1));
    if (bytes == 0) return {nullptr, device};
    const std::size_t size = (bytes + 511) / 512 * 512;  // as CUDA's allocator rounds
    const std::scoped_lock lock(mutex_);
    if (!stats_.contains(device.index())) open_context(device.index());
    DeviceStats& stats = stats_[device.index()];
    const std::size_t capacity = visible_cards()[device.index()].bytes;
    const std::size_t free = capacity - stats.allocated_bytes[0].current;
    if (size > free) {
      ++stats.num_ooms;
      using c10::CachingAllocator::format_size;
      C10_THROW_ERROR(OutOfMemoryError, c10::str("CUDA out of memory. Tried to allocate ",
                                                 format_size(size), ". GPU ", +device.index(),
                                                 " has a total capacity of ", format_size(capacity),
                                                 " of which ", format_size(free), " is free."));
    }
    auto* block = new Block{
        .owner = this, .host = c10::alloc_cpu(size), .size = size, .index = device.index()};
    stats.allocation[0].increase(1);
    stats.allocated_bytes[0].increase(size);
    stats.reserved_bytes[0].increase(size);
    return {as_pointer(reinterpret_cast<std::uintptr_t>(block->host) | device_bit), block, &release,
            device};
  }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    std::memcpy(host_address(to), host_address(from), bytes);
  }
  bool initialized() override { return device_count() > 0; }
  void emptyCache(c10::MempoolId_t) override {}
  void recordStream(const c10::DataPtr&, c10::Stream) override {}
  void resetAccumulatedStats(DeviceIndex) override {}
  void resetPeakStats(DeviceIndex index) override {
    const std::scoped_lock lock(mutex_);
    if (!stats_.contains(index)) return;
    stats_[index].allocated_bytes[0].reset_peak();
    stats_[index].reserved_bytes[0].reset_peak();
  }
  DeviceStats getDeviceStats(DeviceIndex index) override {
    const std::scoped_lock lock(mutex_);
    return stats_.contains(index) ? stats_[index] : DeviceStats();
  }
  std::pair<std::size_t, std::size_t> getMemoryInfo(DeviceIndex index) override {
    const std::size_t capacity = visible_cards()[checked(index)].bytes;
    return {capacity - getDeviceStats(index).allocated_bytes[0].current, capacity};
  }

 private:
  struct Block {
    Memory* owner;
    void* host;
    std::size_t size;
    DeviceIndex index;
  };

  static void release(void* context) {
    const std::unique_ptr<Block> block(static_cast<Block*>(context));
    c10::free_cpu(block->host);
    const std::scoped_lock lock(block->owner->mutex_);
    DeviceStats& stats = block->owner->stats_[block->index];
    stats.allocation[0].decrease(1);
    stats.allocated_bytes[0].decrease(block->size);
    stats.reserved_bytes[0].decrease(block->size);
  }

  std::mutex mutex_;
  // Of the devices that have a context.
  std::map<DeviceIndex, DeviceStats> stats_;
};

struct Workspaces {
  std::mutex mutex;
  std::map<std::pair<std::thread::id, DeviceIndex>, c10::DataPtr> all;
};

Workspaces& workspaces() {
  static auto* kept = new Workspaces;
  return *kept;
}

// The setting lists pairs of ":KIB:COUNT".
std::size_t workspace_bytes() {
  const char* setting = std::getenv("CUBLAS_WORKSPACE_CONFIG");
  std::istringstream pairs(setting != nullptr ? setting : ":4096:2:16:8");
  std::size_t bytes = 0;
  char colon = 0;
  for (std::size_t kib = 0, count = 0; pairs >> colon >> kib >> colon >> count;)
    bytes += 1024 * kib * count;
  return bytes;
}

[[gnu::constructor]] void register_allocator() { c10::SetAllocator(c10::kCUDA, &allocator()); }

}  // namespace

c10::DeviceAllocator& allocator() {
  static auto* memory = new Memory;
  return *memory;
}

void* host_address(const void* on_device) {
  return as_pointer(reinterpret_cast<std::uintptr_t>(on_device) & ~device_bit);
}

void keep_cublas_workspace() {
  const std::scoped_lock lock(workspaces().mutex);
  c10::DataPtr& workspace = workspaces().all[{std::this_thread::get_id(), checked(-1)}];
  if (!workspace) workspace = allocator().allocate(workspace_bytes());
}

}  // namespace simulated_cuda
