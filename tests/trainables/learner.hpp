#pragma once

#include <torch/torch.h>

#include <array>
#include <memory>
#include <string>

#include "tune/torch.hpp"

namespace tune::test {

inline constexpr std::array optimizer_kinds{"adam", "adamw", "sgd", "rmsprop", "adagrad"};

/// An optimizer with two groups, and with every moment that its kind can have.
inline std::unique_ptr<torch::optim::Optimizer> make_optimizer(
    const std::string& kind, double lr, const std::vector<torch::Tensor>& all) {
  using namespace torch::optim;
  const std::vector<OptimizerParamGroup> groups{OptimizerParamGroup({all.begin(), all.begin() + 1}),
                                                OptimizerParamGroup({all.begin() + 1, all.end()})};
  if (kind == "adam") return std::make_unique<Adam>(groups, AdamOptions(lr).amsgrad(true));
  if (kind == "adamw") return std::make_unique<AdamW>(groups, AdamWOptions(lr));
  if (kind == "sgd") return std::make_unique<SGD>(groups, SGDOptions(lr).momentum(0.9));
  if (kind == "rmsprop") {
    return std::make_unique<RMSprop>(groups, RMSpropOptions(lr).momentum(0.5).centered(true));
  }
  return std::make_unique<Adagrad>(groups, AdagradOptions(lr).lr_decay(0.1));
}

/// A small network with buffers, and its optimizer.
struct Learner {
  explicit Learner(const std::string& kind, torch::Device where = torch::kCPU, double lr = 0.01,
                   double dropout = 0, int width = 8)
      : device(where),
        net(torch::nn::Linear(torch::nn::LinearOptions(4, width).bias(false)),
            torch::nn::BatchNorm1d(width), torch::nn::Dropout(dropout),
            torch::nn::Linear(width, 1)) {
    net->to(device);
    optimizer = make_optimizer(kind, lr, net->parameters());
  }

  TorchState state() { return TorchState(net, *optimizer); }

  /// One step on data from the CPU's generator. Returns the loss.
  torch::Tensor step() {
    const torch::Tensor inputs = torch::randn({16, 4}).to(device);
    torch::Tensor loss = torch::mse_loss(net->forward(inputs), inputs.sum(1, true));
    optimizer->zero_grad();
    loss.backward();
    optimizer->step();
    return loss;
  }

  /// Every parameter and buffer, in a row on the host.
  [[nodiscard]] torch::Tensor weights() const {
    std::vector<torch::Tensor> flat;
    for (const auto& tensors : {net->parameters(), net->buffers()}) {
      for (const torch::Tensor& tensor : tensors) {
        flat.push_back(tensor.detach().to(torch::kCPU, torch::kFloat).flatten());
      }
    }
    return torch::cat(flat);
  }

  /// Adam's first moments, in a row on the host.
  [[nodiscard]] torch::Tensor moments() const {
    std::vector<torch::Tensor> flat{torch::zeros({1})};
    for (const torch::Tensor& parameter : net->parameters()) {
      const auto found = optimizer->state().find(parameter.unsafeGetTensorImpl());
      if (found == optimizer->state().end()) continue;
      if (const auto* adam = dynamic_cast<torch::optim::AdamParamState*>(found->second.get())) {
        flat.push_back(adam->exp_avg().to(torch::kCPU).flatten());
      }
    }
    return torch::cat(flat);
  }

  [[nodiscard]] double lr() const { return optimizer->param_groups().back().options().get_lr(); }
  void set_lr(double lr) const {
    for (auto& group : optimizer->param_groups()) group.options().set_lr(lr);
  }

  torch::Device device;
  torch::nn::Sequential net;
  std::unique_ptr<torch::optim::Optimizer> optimizer;
};

}  // namespace tune::test
