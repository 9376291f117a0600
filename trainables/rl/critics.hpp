#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "trainables/rl/networks.hpp"
#include "trainables/rl/transitions.hpp"

// The values of an action in a state, for DDPG and SAC.

namespace tune::rl {

/// One agent's networks, one or several.
struct Critics : torch::nn::Module {
  Critics(int count, const MlpShape& shape);
};

/// The critics of a stack, their targets, and the batch in hand. Tensors have the shape
/// [lanes, size, samples].
class StackedCritics {
 public:
  struct Lane {
    torch::optim::Optimizer* optimizer;
    Critics* target;
  };

  /// Each lane has `count` networks.
  StackedCritics(const std::vector<Lane>& lanes, const MlpShape& shape, std::int64_t count,
                 Sizes sizes, std::int64_t samples);

  void take(const Transitions& batch);
  /// The batch as an actor's inputs: its observations, the next ones, or the one after the other.
  [[nodiscard]] const torch::Tensor& observations() const { return observations_; }
  [[nodiscard]] const torch::Tensor& next_observations() const { return next_observations_; }
  [[nodiscard]] const torch::Tensor& both_observations() const { return both_observations_; }

  /// The targets' lowest value of `actions` at the next observations.
  torch::Tensor next_values(const torch::Tensor& actions);
  /// Takes a step towards `targets`, for the batch's own actions. Returns each network's errors.
  torch::Tensor learn(const torch::Tensor& targets);

  struct Appraisal {
    /// The lowest of the networks' values, and its gradient in the action.
    torch::Tensor values;
    torch::Tensor slopes;
  };
  /// Of `actions` at the observations. They replace the batch's own.
  Appraisal appraise(const torch::Tensor& actions);

  /// Moves the targets the fraction `tau` of the way, which is [lanes, 1].
  void move_targets(const torch::Tensor& tau) { target_values_.lerp_(optimizer_.values(), tau); }

 private:
  /// Undoes the flattening of lanes and networks.
  [[nodiscard]] torch::Tensor by_lane(const torch::Tensor& flat) const {
    return flat.unflatten(0, {-1, count_});
  }
  [[nodiscard]] torch::Tensor lowest(const torch::Tensor& flat) const;

  std::int64_t count_;
  Sizes sizes_;
  StackedOptimizer optimizer_;
  torch::Tensor target_values_;
  StackedMlp networks_;
  StackedMlp targets_;
  /// [lanes, networks, 1 + observation + action, 2, samples]: now, and at the next step. The rest
  /// are views of it.
  torch::Tensor inputs_;
  torch::Tensor now_ = inputs_.select(3, 0).flatten(0, 1);
  torch::Tensor next_ = inputs_.select(3, 1).flatten(0, 1);
  torch::Tensor actions_ = inputs_.select(3, 0).slice(2, 1 + sizes_.observation);
  torch::Tensor next_actions_ = inputs_.select(3, 1).slice(2, 1 + sizes_.observation);
  torch::Tensor both_observations_ =
      inputs_.select(1, 0).narrow(1, 0, 1 + sizes_.observation).flatten(2, 3);
  torch::Tensor observations_ = both_observations_.chunk(2, 2)[0];
  torch::Tensor next_observations_ = both_observations_.chunk(2, 2)[1];
  /// 1 for the network whose value is the lowest.
  torch::Tensor is_lowest_;
};

}  // namespace tune::rl
