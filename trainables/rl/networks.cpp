#include "trainables/rl/networks.hpp"

#include <torch/torch.h>

#include <algorithm>

namespace tune::rl {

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
