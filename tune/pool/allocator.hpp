#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tune/core/resources.hpp"

namespace tune {

/// The part of a machine that one worker holds.
struct Placement {
  std::int64_t cpu = 0;
  /// Indices into the capacity's GPUs, and the share it has of each.
  std::vector<std::size_t> gpus;
  std::int64_t gpu_share = 0;
};

/// Keeps count of what is free. A fraction of a GPU goes to the least loaded device that holds all
/// of it.
class Allocator {
 public:
  explicit Allocator(Capacity capacity);

  /// Where `request` would go, if it fits now.
  [[nodiscard]] std::optional<Placement> find(const Resources& request) const;
  void take(const Placement& placement);
  void give_back(const Placement& placement);

  /// The placement's GPUs, as CUDA_VISIBLE_DEVICES.
  [[nodiscard]] std::string visible_devices(const Placement& placement) const;

  /// `request` with its part of a GPU doubled `times`, but to no more than one device.
  [[nodiscard]] Resources enlarged(Resources request, std::int64_t times) const;

 private:
  Capacity capacity_;
  std::int64_t cpu_used_ = 0;
  std::vector<std::int64_t> gpu_used_;
};

/// How many of `request` fit at once, up to `limit`. If none does, it throws a UsageError that
/// shows what is asked beside what is present.
std::int64_t count_slots(const Capacity& capacity, const Resources& request, std::int64_t limit);

}  // namespace tune
