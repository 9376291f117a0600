#include "trainables/torch/stacked_mlp.hpp"

#include <torch/torch.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "trainables/torch/batched_product.hpp"

namespace tune {
namespace {

using torch::Tensor;
using Tensors = std::vector<Tensor>;

std::int64_t padded(std::int64_t count) { return (count + 15) / 16 * 16; }

// The gap after each network keeps libtorch from treating the stack as one block, for which it
// takes other kernels, that round in other ways than a lone network's.
Tensor spaced(const Tensor& like, std::int64_t features, std::int64_t samples) {
  return like.new_empty({like.size(0), padded((features * samples) + 1)})
      .narrow(1, 0, features * samples)
      .view({-1, features, samples});
}

Tensor first_samples(const Tensor& data, std::int64_t count) {
  return data.size(2) == count ? data : data.narrow(2, 0, count);
}

}  // namespace

std::int64_t MlpShape::size() const {
  std::int64_t count = 0;
  for (std::size_t layer = 1; layer < sizes.size(); ++layer)
    count += padded(sizes[layer] * (1 + sizes[layer - 1]));
  return count;
}

Tensors MlpShape::layers(const Tensor& matrix) const {
  Tensors all;
  std::int64_t at = 0;
  for (std::size_t layer = 1; layer < sizes.size(); ++layer) {
    const std::int64_t count = sizes[layer] * (1 + sizes[layer - 1]);
    all.push_back(matrix.narrow(1, at, count).view({-1, sizes[layer], 1 + sizes[layer - 1]}));
    at += padded(count);
  }
  return all;
}

Tensors MlpShape::parameters(const Tensor& matrix) const {
  Tensors all;
  for (const Tensor& layer : layers(matrix))
    all.insert(all.end(), {layer.slice(2, 1), layer.select(2, 0)});
  return all;
}

StackedOptimizer::Layout MlpShape::layout(std::int64_t count) const {
  return {.size = count * size(), .views = [shape = *this, count](const Tensor& matrix) {
            Tensors all;
            for (const Tensor& network : matrix.chunk(count, 1))
              std::ranges::copy(shape.parameters(network), std::back_inserter(all));
            return all;
          }};
}

std::size_t MlpShape::best_stack(torch::Device device, std::int64_t count,
                                 std::int64_t samples) const {
  if (!device.is_cpu()) return std::numeric_limits<std::size_t>::max();
  constexpr std::int64_t cached_floats = 1 << 19;
  // Values, gradient and two moments; each layer's activations and their gradient.
  std::int64_t floats = 4 * size();
  for (const std::int64_t features : sizes) floats += 2 * features * samples;
  return static_cast<std::size_t>(std::max<std::int64_t>(cached_floats / (count * floats), 1));
}

StackedMlp::StackedMlp(MlpShape shape, const Tensor& values, const Tensor& gradient)
    // tanh(x) is 2 sigmoid(2x) - 1, which takes a fifth of the time of MKL's tanh on AMD.
    : shape_(std::move(shape)), uses_sigmoid_(shape_.is_tanh && values.is_cpu()) {
  const Tensors gradients =
      gradient.defined() ? shape_.layers(gradient) : Tensors(shape_.sizes.size());
  for (const Tensor& matrix : shape_.layers(values)) {
    layers_.push_back(
        {.matrix = matrix, .back = matrix.slice(2, 1).mT(), .gradient = gradients[layers_.size()]});
  }
}

const Tensor& StackedMlp::forward(const Tensor& inputs, Tensors masks) {
  inputs_ = inputs;
  masks_ = std::move(masks);
  std::vector<Activations>& all = activations_for(inputs.size(2));
  for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
    const bool is_hidden = layer + 1 < layers_.size();
    Tensor& values = all[layer].values;
    multiply_into(values, layers_[layer].matrix, layer == 0 ? inputs_ : all[layer - 1].whole,
                  is_hidden && uses_sigmoid_ ? 2 : 1);
    if (is_hidden) activate(values);
    if (is_hidden && !masks_.empty()) values.mul_(masks_[layer]);
  }
  return all.back().values;
}

void StackedMlp::backward(const Tensor& flow, double scale) {
  const std::vector<Activations>& all = activations_for(inputs_.size(2));
  const Tensor* above = &flow;
  for (std::size_t layer = layers_.size(); layer-- > 0;) {
    const Tensor& inputs = layer == 0 ? inputs_ : all[layer - 1].whole;
    multiply_into(layers_[layer].gradient, *above, first_samples(inputs, flow.size(2)).mT(), scale);
    if (layer > 0) above = &flow_below(layer, *above);
  }
}

Tensor StackedMlp::input_gradient(const Tensor& flow, std::int64_t count) {
  const Tensor* above = &flow;
  for (std::size_t layer = layers_.size(); layer-- > 1;) above = &flow_below(layer, *above);
  Tensor below = spaced(flow, count, flow.size(2));
  multiply_into(below, layers_.front().back.slice(1, -count), *above);
  return below;
}

std::vector<StackedMlp::Activations>& StackedMlp::activations_for(std::int64_t samples) {
  std::vector<Activations>& all = activations_[samples];
  while (all.size() < layers_.size()) {
    const Tensor& matrix = layers_[all.size()].matrix;
    const Tensor whole = spaced(matrix, 1 + matrix.size(1), samples);
    whole.select(1, 0).fill_(1);
    all.push_back({.whole = whole,
                   .values = whole.slice(1, 1),
                   .flow = spaced(matrix, matrix.size(1), samples)});
  }
  return all;
}

void StackedMlp::activate(Tensor& values) const {
  if (uses_sigmoid_) {
    static const Tensor minus_one = torch::full({}, -1.F, torch::kFloat);
    torch::add_out(values, minus_one, values.sigmoid_(), 2);
  } else {
    shape_.is_tanh ? values.tanh_() : values.relu_();
  }
}

const Tensor& StackedMlp::flow_below(std::size_t layer, const Tensor& flow) {
  const std::int64_t samples = flow.size(2);
  const Tensor values = first_samples(activations_for(inputs_.size(2))[layer - 1].values, samples);
  Tensor& below = activations_for(samples)[layer - 1].flow;
  multiply_into(below, layers_[layer].back, flow);
  if (!masks_.empty()) below.mul_(first_samples(masks_[layer - 1], samples));
  return shape_.is_tanh ? torch::tanh_backward_out(below, below, values)
                        : torch::threshold_backward_out(below, below, values, 0);
}

}  // namespace tune
