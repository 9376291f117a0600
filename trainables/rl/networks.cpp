#include "trainables/rl/networks.hpp"

#include <fmt/format.h>
#include <torch/torch.h>

#include <algorithm>
#include <numbers>

#include "trainables/torch/lane_tensors.hpp"

namespace tune::rl {

using torch::Tensor;

HiddenLayers::HiddenLayers(const Config& config, std::int64_t default_width,
                           const char* default_activation)
    : widths(config.get("model/fcnet_hiddens", std::vector(2, default_width))) {
  if (std::ranges::any_of(widths, [](std::int64_t width) { return width < 1; })) {
    throw Error("parameter \"model/fcnet_hiddens\" must list widths of at least 1.");
  }
  const std::string activation = config.get("model/fcnet_activation", default_activation);
  is_tanh = activation == "tanh";
  if (!is_tanh && activation != "relu") {
    throw Error(
        fmt::format(R"(parameter "model/fcnet_activation" is "{}", but must be "tanh" or "relu".)",
                    activation));
  }
}

MlpShape HiddenLayers::between(std::int64_t inputs, std::int64_t outputs) const {
  MlpShape shape{.sizes = widths, .is_tanh = is_tanh};
  shape.sizes.insert(shape.sizes.begin(), inputs);
  shape.sizes.push_back(outputs);
  return shape;
}

Mlp::Mlp(const MlpShape& shape) {
  for (std::size_t layer = 0; layer + 1 < shape.sizes.size(); ++layer) {
    register_module(std::to_string(layer),
                    torch::nn::Linear(shape.sizes[layer], shape.sizes[layer + 1]));
  }
}

void Mlp::make_orthogonal(double output_gain) {
  const std::vector<Tensor> all = parameters();
  for (std::size_t weight = 0; weight < all.size(); weight += 2) {
    torch::nn::init::orthogonal_(all[weight],
                                 weight + 2 == all.size() ? output_gain : std::numbers::sqrt2);
    torch::nn::init::zeros_(all[weight + 1]);
  }
}

ActionScale::ActionScale(const Box& box)
    : scale_(register_buffer("scale", torch::empty({std::ssize(box.low)}))),
      offset_(register_buffer("offset", torch::empty({std::ssize(box.low)}))) {
  fit(box);
}

void ActionScale::fit(const Box& box) {
  const Tensor low = torch::tensor(box.low, torch::kFloat);
  const Tensor high = torch::tensor(box.high, torch::kFloat);
  scale_.copy_((high - low) / 2);
  offset_.copy_((high + low) / 2);
}

std::vector<Tensor> parameters_on(torch::Device device,
                                  const std::vector<torch::nn::Module*>& modules) {
  std::vector<Tensor> all;
  for (torch::nn::Module* module : modules) {
    module->to(device);
    std::ranges::copy(module->parameters(), std::back_inserter(all));
  }
  return all;
}

Tensor stack_modules(const std::vector<torch::nn::Module*>& lanes,
                     const StackedOptimizer::Layout& layout) {
  const auto parameters = each_of(lanes, [](const auto* module) { return module->parameters(); });
  Tensor matrix = parameters.front().front().new_zeros({std::ssize(lanes), layout.size});
  for (std::size_t index = 0; const Tensor& view : layout.views(matrix)) {
    stack_in_place(each_of(parameters, [&](const auto& own) { return own[index]; }), view);
    ++index;
  }
  return matrix;
}

void copy_parameters(const torch::nn::Module& from, const torch::nn::Module& to) {
  const torch::NoGradGuard no_grad;
  torch::_foreach_copy_(to.parameters(), from.parameters());
}

}  // namespace tune::rl
