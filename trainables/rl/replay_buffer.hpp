#pragma once

#include <algorithm>
#include <filesystem>

#include "trainables/rl/transitions.hpp"
#include "tune/torch.hpp"

namespace tune::rl {

/// The latest transitions, in a ring on the host.
class ReplayBuffer {
 public:
  ReplayBuffer(std::int64_t capacity, std::int64_t observation_size, std::int64_t action_size)
      : ring_(torch::empty({capacity, (2 * observation_size) + action_size + Transitions::scalars}),
              observation_size) {}

  /// There may be no more rows than it has capacity for.
  void add(const torch::Tensor& rows) {
    ring_.rows().index_copy_(0, places_of(torch::arange(size_, size_ + rows.size(0))), rows);
    const std::int64_t overflow = std::max<std::int64_t>(size_ + rows.size(0) - capacity(), 0);
    oldest_ = (oldest_ + overflow) % capacity();
    size_ += rows.size(0) - overflow;
  }

  /// Rows are drawn by their age, so where the ring begins does not matter.
  [[nodiscard]] Transitions sample(std::int64_t count, torch::Device device) const {
    return ring_.with_rows(rows_at(torch::randint(size_, {count}, torch::kLong)).to(device));
  }

  void save(const std::filesystem::path& dir) const {
    TorchState().add("transitions", rows_at(torch::arange(size_))).save(dir);
  }

  /// Takes the latest of the saved transitions, as many as fit.
  void load(const std::filesystem::path& dir) {
    torch::Tensor saved;
    TorchState().add("transitions", saved).load(dir);
    size_ = oldest_ = 0;
    add(saved.slice(0, -capacity()));
  }

 private:
  [[nodiscard]] std::int64_t capacity() const { return ring_.rows().size(0); }
  [[nodiscard]] torch::Tensor places_of(const torch::Tensor& ages) const {
    return (ages + oldest_).remainder_(capacity());
  }
  [[nodiscard]] torch::Tensor rows_at(const torch::Tensor& ages) const {
    return ring_.rows().index_select(0, places_of(ages));
  }

  Transitions ring_;
  std::int64_t oldest_ = 0;
  std::int64_t size_ = 0;
};

}  // namespace tune::rl
