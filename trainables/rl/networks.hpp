#pragma once

#include <torch/nn/module.h>

#include <cstdint>
#include <vector>

#include "trainables/torch/stacked_mlp.hpp"
#include "tune/rl.hpp"

// One agent's tensors, under the names that its checkpoint has. A StackedMlp does the arithmetic.

namespace tune::rl {

/// The hidden layers, from the parameters under "model".
struct HiddenLayers {
  HiddenLayers(const Config& config, std::int64_t default_width, const char* default_activation);

  [[nodiscard]] MlpShape between(std::int64_t inputs, std::int64_t outputs) const;

  std::vector<std::int64_t> widths;
  bool is_tanh;
};

class Mlp : public torch::nn::Module {
 public:
  explicit Mlp(const MlpShape& shape);

  void make_orthogonal(double output_gain);
};

/// Learners act between -1 and 1. This records how the environment scales that to its Box.
class ActionScale : public torch::nn::Module {
 public:
  explicit ActionScale(const Box& box);

  /// Call it after loading a checkpoint, which may be of another environment.
  void fit(const Box& box);

 private:
  torch::Tensor scale_;
  torch::Tensor offset_;
};

/// Moves the modules to `device`, and returns all their parameters.
std::vector<torch::Tensor> parameters_on(torch::Device device,
                                         const std::vector<torch::nn::Module*>& modules);

/// The parameters of one module for each lane as a matrix, of which they become views.
torch::Tensor stack_modules(const std::vector<torch::nn::Module*>& lanes,
                            const StackedOptimizer::Layout& layout);

void copy_parameters(const torch::nn::Module& from, const torch::nn::Module& to);

}  // namespace tune::rl
