#pragma once

#include <torch/nn/module.h>
#include <torch/optim/adam.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "trainables/rl/env_runner.hpp"
#include "trainables/rl/mlp.hpp"

// Every tensor here is a registered parameter or buffer, so `to` moves it and a checkpoint holds
// it.

namespace tune::rl {

/// Learners act between -1 and 1. This takes that to a Box.
class ActionScale : public torch::nn::Module {
 public:
  explicit ActionScale(const Box& box);

  Actions operator()(const torch::Tensor& learnt) const;
  [[nodiscard]] std::int64_t size() const { return scale_.size(0); }

 private:
  torch::Tensor scale_;
  torch::Tensor offset_;
};

/// Adam in one pass over its tensors, where libtorch's C++ class takes seven. The state is the
/// same.
class FusedAdam final : public torch::optim::Adam {
 public:
  FusedAdam(const std::vector<torch::Tensor>& parameters, double lr) : Adam(parameters, lr) {}

  /// Takes a step down the gradient of `loss`, which is computed for these parameters alone, and
  /// cut to the norm `longest` unless that is 0.
  void descend(const torch::Tensor& loss, double longest = 0);

  [[nodiscard]] double lr() const { return param_groups().front().options().get_lr(); }
};

/// Moves the modules to `device`, and returns all their parameters.
std::vector<torch::Tensor> parameters_on(torch::Device device,
                                         const std::vector<torch::nn::Module*>& modules);

/// Moves `target` the fraction `tau` of the way to `source`, a module of the same shape.
void follow(const torch::nn::Module& target, const torch::nn::Module& source, double tau);

}  // namespace tune::rl
