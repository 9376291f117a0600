#include "trainables/rl/networks.hpp"

#include <fmt/format.h>
#include <torch/torch.h>

#include <algorithm>
#include <numbers>

namespace tune::rl {

Shape::Shape(const Config& config, std::int64_t default_width, const char* default_activation)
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

Mlp::Mlp(std::int64_t inputs, const Shape& shape, std::int64_t outputs) : is_tanh_(shape.is_tanh) {
  std::vector<std::int64_t> widths = shape.widths;
  widths.push_back(outputs);
  for (const std::int64_t width : widths) {
    layers_.emplace_back(register_module(std::to_string(layers_.size()),
                                         torch::nn::Linear(std::exchange(inputs, width), width)));
  }
}

torch::Tensor Mlp::operator()(torch::Tensor values) const {
  for (const torch::nn::Linear& layer : layers_) {
    values = torch::linear(values, layer->weight, layer->bias);
    if (&layer != &output()) is_tanh_ ? values.tanh_() : values.relu_();
  }
  return values;
}

void Mlp::make_orthogonal(double output_gain) {
  for (const torch::nn::Linear& layer : layers_) {
    torch::nn::init::orthogonal_(layer->weight,
                                 &layer == &output() ? output_gain : std::numbers::sqrt2);
    torch::nn::init::zeros_(layer->bias);
  }
}

ActionScale::ActionScale(const Box& box) {
  const torch::Tensor low = torch::tensor(box.low, torch::kFloat);
  const torch::Tensor high = torch::tensor(box.high, torch::kFloat);
  scale_ = register_buffer("scale", (high - low) / 2);
  offset_ = register_buffer("offset", (high + low) / 2);
}

Actions ActionScale::operator()(const torch::Tensor& learnt) const {
  return {.learnt = learnt, .applied = torch::addcmul(offset_, learnt.clamp(-1, 1), scale_)};
}

void FusedAdam::descend(const torch::Tensor& loss, double longest) {
  using torch::optim::AdamParamState;
  const std::vector<torch::Tensor>& all = param_groups().front().params();
  std::vector<torch::Tensor> gradients = torch::autograd::grad({loss}, all);
  const torch::NoGradGuard no_grad;
  std::vector<torch::Tensor> means;
  std::vector<torch::Tensor> squares;
  std::int64_t steps = 0;
  for (const torch::Tensor& parameter : all) {
    auto& slot = state()[parameter.unsafeGetTensorImpl()];
    if (!slot) {
      slot = std::make_unique<AdamParamState>(AdamParamState()
                                                  .step(0)
                                                  .exp_avg(torch::zeros_like(parameter))
                                                  .exp_avg_sq(torch::zeros_like(parameter)));
    }
    auto& moments = static_cast<AdamParamState&>(*slot);
    steps = ++moments.step();
    means.push_back(moments.exp_avg());
    squares.push_back(moments.exp_avg_sq());
  }
  // The kernel walks all its tensors in the order of their memory.
  for (torch::Tensor& gradient : gradients) gradient = gradient.contiguous();
  std::optional<torch::Tensor> divisor;
  if (longest > 0)
    divisor = (torch::stack(torch::_foreach_norm(gradients)).norm() / longest).clamp_min(1);

  const auto& options = static_cast<torch::optim::AdamOptions&>(param_groups().front().options());
  const std::vector counts(all.size(), torch::full({}, steps, all.front().options()));
  torch::_fused_adam_(all, gradients, means, squares, {}, counts, options.lr(),
                      std::get<0>(options.betas()), std::get<1>(options.betas()),
                      options.weight_decay(), options.eps(), /*amsgrad=*/false, /*maximize=*/false,
                      divisor);
}

std::vector<torch::Tensor> parameters_on(torch::Device device,
                                         const std::vector<torch::nn::Module*>& modules) {
  std::vector<torch::Tensor> all;
  for (torch::nn::Module* module : modules) {
    module->to(device);
    std::ranges::copy(module->parameters(), std::back_inserter(all));
  }
  return all;
}

void follow(const torch::nn::Module& target, const torch::nn::Module& source, double tau) {
  const torch::NoGradGuard no_grad;
  torch::_foreach_lerp_(target.parameters(), source.parameters(), tau);
}

}  // namespace tune::rl
