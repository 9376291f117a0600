#pragma once

#include <torch/types.h>

#include <memory>

#include "trainables/torch/lane_tensors.hpp"

namespace tune::rl {

/// The distribution of a stack's actions, given the outputs of PPO's actors. All tensors have the
/// shape [lanes, size, samples].
class ActionDistribution {
 public:
  ActionDistribution() = default;
  ActionDistribution(const ActionDistribution&) = delete;
  ActionDistribution& operator=(const ActionDistribution&) = delete;
  virtual ~ActionDistribution() = default;

  /// Noise of that shape for `sample`. Draw it anew once the parameters have changed.
  virtual torch::Tensor noise(LaneRandom& random, torch::IntArrayRef shape) const = 0;
  [[nodiscard]] virtual torch::Tensor sample(const torch::Tensor& outputs,
                                             const torch::Tensor& noise) const = 0;
  [[nodiscard]] virtual torch::Tensor likeliest(const torch::Tensor& outputs) const = 0;

  /// 1 in the row of `logarithms` that belongs to each action, and 0 in any other.
  [[nodiscard]] virtual torch::Tensor selector(const torch::Tensor& actions,
                                               std::int64_t outputs) const = 0;
  /// Log-probabilities, short of a constant: one row for the actions taken, or one for each action.
  virtual torch::Tensor logarithms(const torch::Tensor& outputs, const torch::Tensor& actions) = 0;

  // These two are about the last call of `logarithms`.

  [[nodiscard]] virtual torch::Tensor entropy() const = 0;
  /// From each sample's gradient at the logarithms to that at the outputs, which is written to
  /// `flow`. It adds the entropy's part, and sets the mean gradient of its own parameters.
  virtual void backward(const torch::Tensor& gradient, torch::Tensor& flow) = 0;
};

/// `entropy_coeff` has a number for each lane, or is undefined where all are 0.
std::unique_ptr<ActionDistribution> categorical(torch::Tensor entropy_coeff);
/// The first two have the shape [lanes, actions, 1].
std::unique_ptr<ActionDistribution> gaussian(torch::Tensor log_deviation,
                                             torch::Tensor its_gradient,
                                             torch::Tensor entropy_coeff);

}  // namespace tune::rl
