#pragma once

#include <torch/types.h>

#include <cstdint>
#include <map>
#include <vector>

#include "tune/stacked_optimizer.hpp"

// The networks of the built-in trainables, several at once, with their gradients worked out by
// hand: at these sizes, autograd's bookkeeping costs more than the arithmetic.
//
// Data has the shape [networks, features, samples]. Inputs begin with a row of ones, and each
// layer's matrix with its biases, so a layer is one batched product. On one CPU thread, a network's
// numbers do not depend on how many others are beside it.

namespace tune {

struct MlpShape {
  /// The inputs, each hidden layer, and the outputs.
  std::vector<std::int64_t> sizes;
  /// Otherwise ReLU.
  bool is_tanh = false;

  /// How many numbers one network takes, a multiple of 16.
  [[nodiscard]] std::int64_t size() const;
  /// Each layer's [networks, outputs, 1 + inputs], from the first `size` columns of `matrix`.
  [[nodiscard]] std::vector<torch::Tensor> layers(const torch::Tensor& matrix) const;
  /// The same as each layer's weight and bias, as torch::nn::Linear has them.
  [[nodiscard]] std::vector<torch::Tensor> parameters(const torch::Tensor& matrix) const;
  /// For an optimizer of `count` such networks, one after another.
  [[nodiscard]] StackedOptimizer::Layout layout(std::int64_t count = 1) const;
  /// How many lanes are best stepped together on `device`, where each has `count` such networks and
  /// that many samples. A CPU is quickest while they fit its cache.
  [[nodiscard]] std::size_t best_stack(torch::Device device, std::int64_t count,
                                       std::int64_t samples) const;
};

class StackedMlp {
 public:
  /// `values` has a row for each network. `backward` writes to `gradient`, which is laid out alike.
  StackedMlp(MlpShape shape, const torch::Tensor& values, const torch::Tensor& gradient = {});

  /// The result is overwritten by the next call. Each hidden layer is multiplied by its entry in
  /// `masks`, if there are any.
  const torch::Tensor& forward(const torch::Tensor& inputs, std::vector<torch::Tensor> masks = {});

  // These take the gradient at the outputs of the last `forward`, or at its first so many samples.

  /// Writes the parameters' gradient, times `scale`.
  void backward(const torch::Tensor& flow, double scale);
  /// Returns the gradient at the last `count` inputs.
  torch::Tensor input_gradient(const torch::Tensor& flow, std::int64_t count);

 private:
  struct Layer {
    torch::Tensor matrix;
    /// The weights alone, transposed.
    torch::Tensor back;
    torch::Tensor gradient;
  };
  /// A layer's numbers for one count of samples.
  struct Activations {
    /// With its row of ones, and without.
    torch::Tensor whole;
    torch::Tensor values;
    torch::Tensor flow;
  };

  std::vector<Activations>& activations_for(std::int64_t samples);
  void activate(torch::Tensor& values) const;
  /// From the gradient at the outputs of `layer` to that before the activation of the layer below.
  const torch::Tensor& flow_below(std::size_t layer, const torch::Tensor& flow);

  MlpShape shape_;
  std::vector<Layer> layers_;
  bool uses_sigmoid_;
  std::map<std::int64_t, std::vector<Activations>> activations_;
  // Of the last `forward`.
  torch::Tensor inputs_;
  std::vector<torch::Tensor> masks_;
};

}  // namespace tune
