#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tune {

/// Shares of a CPU or GPU are counted in whole billionths, so that they add up without drift.
inline constexpr std::int64_t whole_share = 1'000'000'000;

/// Rounds down, so that three of 1/3 fit in a whole, but not so far that 0.1 loses a unit.
constexpr std::int64_t to_share(double amount) {
  return static_cast<std::int64_t>((amount * whole_share) + 1e-3);
}

constexpr double from_share(std::int64_t share) { return static_cast<double>(share) / whole_share; }

/// What one trial asks for: `workers` processes, each with this much CPU and GPU. At most one of
/// `gpu` and `gpu_bytes` is set.
struct Resources {
  std::int64_t cpu = whole_share;
  /// Part of one device, or a number of whole ones.
  std::int64_t gpu = 0;
  /// Bytes of memory on one GPU, as an alternative to a fraction.
  std::int64_t gpu_bytes = 0;
  std::int64_t workers = 1;
  /// Whether the processes get RANK, WORLD_SIZE and so on. A group may have one process.
  bool is_group = false;
  /// How many trials share these resources, as lanes of one process: `trials_per_worker`.
  std::int64_t lanes = 1;

  [[nodiscard]] bool wants_gpu() const { return gpu > 0 || gpu_bytes > 0; }
  bool operator==(const Resources&) const = default;
};

/// How a GPU is shared between processes.
enum class GpuSharing : std::uint8_t {
  /// They take turns, which is NVIDIA's default.
  time_sliced,
  /// The card's compute mode admits only one.
  exclusive,
  /// They run side by side as clients of NVIDIA's Multi-Process Service, where a fault of one is
  /// reported to all.
  mps
};

struct Gpu {
  /// What a worker gets in CUDA_VISIBLE_DEVICES.
  std::string id;
  /// 0 where it is not known.
  std::int64_t bytes = 0;
  GpuSharing sharing = GpuSharing::time_sliced;
};

/// What a machine has to offer.
struct Node {
  /// Its name in the cluster; empty for a run on this machine alone.
  std::string name;
  std::int64_t cpu = 0;
  std::vector<Gpu> gpus;
};

/// The machines of a run.
using Capacity = std::vector<Node>;

}  // namespace tune
