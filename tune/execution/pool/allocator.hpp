#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tune/core/resources.hpp"

namespace tune {

/// The part of a machine that one process holds.
struct Placement {
  std::size_t node = 0;
  std::int64_t cpu = 0;
  /// Indices into the node's GPUs, and the share it has of each.
  std::vector<std::size_t> gpus;
  std::int64_t gpu_share = 0;
};

/// Keeps count of what is free. A trial goes to the node with the most room for it, and a group
/// spills over to the next only when that is full. A fraction of a GPU goes to the least loaded
/// device that holds all of it.
class Allocator {
 public:
  explicit Allocator(Capacity capacity);

  /// Where each of the request's workers would go, if they all fit now.
  [[nodiscard]] std::optional<std::vector<Placement>> find(const Resources& request) const;
  void take(const std::vector<Placement>& placements);
  void give_back(const std::vector<Placement>& placements);

  void give_up(std::size_t node) { loads_[node].is_given_up = true; }
  [[nodiscard]] bool has_given_up(std::size_t node) const { return loads_[node].is_given_up; }

  /// How many trials with `request` fit at once when nothing else runs, up to `limit`.
  [[nodiscard]] std::int64_t slots_for(const Resources& request, std::int64_t limit) const;

  /// The ids of the GPUs that a rank sees: those of all the ranks on its node, in their order.
  [[nodiscard]] std::vector<std::string> visible_devices(const std::vector<Placement>& placements,
                                                         std::size_t rank) const;

  /// `request` with its part of a GPU doubled `times`, but to no more than one device, and only
  /// while it still fits.
  [[nodiscard]] Resources enlarged(Resources request, std::int64_t times) const;

 private:
  struct Load {
    std::int64_t cpu = 0;
    std::vector<std::int64_t> gpus;
    bool is_given_up = false;
  };

  [[nodiscard]] Placement place(std::size_t node, const Load& load, const Resources& request) const;
  /// How many of the request's processes still fit on the node.
  [[nodiscard]] std::int64_t room(std::size_t node, const Load& load,
                                  const Resources& request) const;
  static void add(Load& load, const Placement& placement, std::int64_t sign);

  Capacity capacity_;
  std::vector<Load> loads_;
};

/// Throws a UsageError that shows what is asked beside what is present, if no trial would fit.
void check_fit(const Capacity& capacity, const Resources& request);

/// How many of `request` fit at once, up to `limit`. It throws as `check_fit` does.
std::int64_t count_slots(const Capacity& capacity, const Resources& request, std::int64_t limit);

}  // namespace tune
