#pragma once

#include <torch/nn/module.h>
#include <torch/nn/modules/linear.h>

#include <cstdint>
#include <vector>

#include "tune/worker.hpp"

namespace tune::rl {

/// The hidden layers, from the parameters under "model".
struct Shape {
  Shape(const Config& config, std::int64_t default_width, const char* default_activation);

  std::vector<std::int64_t> widths;
  bool is_tanh;
};

class Mlp : public torch::nn::Module {
 public:
  Mlp(std::int64_t inputs, const Shape& shape, std::int64_t outputs);

  /// Takes a row for each sample. It can be differentiated once.
  torch::Tensor operator()(const torch::Tensor& inputs) const;
  [[nodiscard]] const torch::nn::Linear& output() const { return layers_.back(); }
  void make_orthogonal(double output_gain);

 private:
  std::vector<torch::nn::Linear> layers_;
  bool is_tanh_;
};

}  // namespace tune::rl
