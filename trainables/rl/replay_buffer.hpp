#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "trainables/rl/env_runner.hpp"
#include "trainables/rl/transitions.hpp"
#include "tune/core/random.hpp"

namespace tune::rl {

/// One agent's latest transitions, in a ring on the host.
class ReplayBuffer {
 public:
  ReplayBuffer(std::int64_t capacity, Sizes sizes);

  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::int64_t capacity() const { return ring_.size(0); }
  [[nodiscard]] std::int64_t row_size() const { return ring_.size(1); }
  /// How many full buffers like this one take 1 GB at most. It may be 0.
  [[nodiscard]] std::size_t most_on_device() const;
  /// Counting from the oldest, so where the ring begins does not matter.
  [[nodiscard]] std::span<float> row(std::int64_t index) const;
  /// Copies all rows, oldest first.
  void copy_to(const torch::Tensor& rows) const;

  /// Takes a matrix on the host.
  void add(const torch::Tensor& rows);

  void save(const std::filesystem::path& dir) const;
  /// Takes the latest of the saved transitions, as many as fit.
  void load(const std::filesystem::path& dir);

 private:
  torch::Tensor ring_;
  std::int64_t oldest_ = 0;
  std::int64_t size_ = 0;
};

/// The replay buffers of a stack, for one iteration. Tensors have the shape [lanes, steps, row].
class Replay {
 public:
  struct Lane {
    ReplayBuffer* buffer = nullptr;
    Random random{0};
    /// Its filter is applied to each sample. With a filter, steps are never taken on the device.
    const EnvRunner* runner = nullptr;
  };

  Replay() = default;
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  virtual ~Replay() = default;

  /// Takes one step of each lane.
  virtual void add(const torch::Tensor& rows) = 0;
  /// On the device.
  virtual torch::Tensor sample(std::int64_t count) = 0;
  /// Brings the buffers up to date. Call it last.
  virtual void finish() = 0;
};

/// Takes steps on the host, and sends each batch to the device.
std::unique_ptr<Replay> host_replay(std::vector<Replay::Lane> lanes, torch::Device device);
/// Takes `total` steps on the device, where it keeps a copy of the buffers.
std::unique_ptr<Replay> device_replay(std::vector<Replay::Lane> lanes, torch::Device device,
                                      std::int64_t total);

}  // namespace tune::rl
