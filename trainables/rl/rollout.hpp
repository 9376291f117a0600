#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "trainables/rl/env_runner.hpp"
#include "trainables/torch/lane_tensors.hpp"

namespace tune::rl {

/// From the inputs of a StackedMlp to actions, [lanes, size, samples]. Both are on the device.
using ActionRule = std::function<torch::Tensor(const torch::Tensor& inputs)>;

/// One lane's environments. An error of theirs fails that lane alone.
struct LaneEnvironments {
  Lane* lane;
  EnvRunner* runner;
};

/// Steps the environments of a stack's lanes together, for one iteration.
class Rollout {
 public:
  Rollout() = default;
  Rollout(const Rollout&) = delete;
  Rollout& operator=(const Rollout&) = delete;
  virtual ~Rollout() = default;

  /// Exactly `count` steps of each lane, from each of its copies in turn: [lanes, count, row].
  virtual torch::Tensor collect(std::int64_t count, const ActionRule& policy) = 0;
  /// Brings the runners up to date. Call it last.
  virtual void finish() = 0;
};

/// Steps any Environment, and collects on the host. On a GPU, each round of actions is waited for.
std::unique_ptr<Rollout> host_rollout(std::vector<LaneEnvironments> lanes, torch::Device device);

/// Steps built-in environments as tensors, and collects on the device, `total` steps of each lane
/// in all. Null if they are not built in, or have a filter.
std::unique_ptr<Rollout> device_rollout(std::vector<LaneEnvironments> lanes, torch::Device device,
                                        std::int64_t total, LaneRandom& random);

}  // namespace tune::rl
