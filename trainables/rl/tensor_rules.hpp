#pragma once

#include <torch/types.h>

#include <memory>
#include <vector>

#include "tune/rl.hpp"

namespace tune::rl {

/// A built-in environment's rules for many copies at once, in float32 on a device.
///
/// States have the shape [lanes, size, copies]. Their rows are 1, the observation, and whatever
/// else the rules need. "Saved" rows are the numbers of the Environment's saved "state", and its
/// "steps".
class TensorRules {
 public:
  TensorRules() = default;
  TensorRules(const TensorRules&) = delete;
  TensorRules& operator=(const TensorRules&) = delete;
  virtual ~TensorRules() = default;

  /// An episode starts with each saved number within plus or minus its bound.
  [[nodiscard]] virtual std::vector<double> start_bounds() const = 0;
  [[nodiscard]] virtual torch::Tensor from_saved(const torch::Tensor& saved) const = 0;
  [[nodiscard]] virtual torch::Tensor to_saved(const torch::Tensor& states) const = 0;

  /// The next states. It may write to the spare rows of `states`.
  [[nodiscard]] virtual torch::Tensor advance(const torch::Tensor& states,
                                              const torch::Tensor& actions) const = 0;
  /// Booleans, for states that `advance` gave.
  [[nodiscard]] virtual torch::Tensor goes_on(const torch::Tensor& next) const = 0;
  /// Floats, as in Transitions. `states` have been through `advance`.
  [[nodiscard]] virtual torch::Tensor has_future(const torch::Tensor& next) const = 0;
  [[nodiscard]] virtual torch::Tensor rewards(const torch::Tensor& states) const = 0;
};

std::unique_ptr<TensorRules> pendulum_rules(torch::Device device);
std::unique_ptr<TensorRules> cart_pole_rules(torch::Device device);

/// Null for an environment that is not built in.
std::unique_ptr<TensorRules> tensor_rules_of(const Environment& environment, torch::Device device);

}  // namespace tune::rl
