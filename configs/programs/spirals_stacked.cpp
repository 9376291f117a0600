// A small network on two spirals, of which many trials train at once.

#include <torch/torch.h>

#include <numbers>

#include "tune/stacked_optimizer.hpp"
#include "tune/torch.hpp"

namespace {

using torch::Tensor;

// Points and their labels.
std::pair<Tensor, Tensor> spirals(std::int64_t count, torch::Device device) {
  const Tensor labels = torch::arange(count) % 2;
  const Tensor radius = torch::rand(count);
  const Tensor angle = (9 * radius) + (std::numbers::pi * labels) + (0.5 * torch::randn(count));
  return {torch::stack({radius * angle.cos(), radius * angle.sin()}, 1).to(device),
          labels.to(device)};
}

// Each lane's mean loss. All tensors have the lanes as their first dimension.
Tensor losses(const std::vector<Tensor>& weights, Tensor x, const Tensor& labels) {
  for (std::size_t i = 0; i < weights.size(); i += 2)
    x = torch::baddbmm(weights[i + 1].unsqueeze(1), i == 0 ? x : x.relu(), weights[i].mT());
  return -x.log_softmax(2).gather(2, labels.unsqueeze(2)).mean({1, 2});
}

class Spirals : public tune::Lane {
 public:
  static std::vector<std::string> shared() { return {"width"}; }

  explicit Spirals(tune::Trial& trial)
      : Lane(trial),
        training_(trial.cached("training", [this] { return spirals(3200, device()); })),
        held_out_(trial.cached("held out", [this] { return spirals(500, device()); })),
        model_(make_model(config().get<int>("width"), device())),
        optimizer_(model_->parameters(), config().get<double>("lr")),
        tracked_(trial.track("model", tune::TorchState(model_, optimizer_))) {}

  static void step(std::span<Spirals* const> lanes) {
    std::vector<torch::optim::Optimizer*> optimizers;
    std::vector<Tensor> orders;
    for (Spirals* lane : lanes) {
      optimizers.push_back(&lane->optimizer_);
      orders.push_back(torch::randperm(3200, tune::step_generator(*lane), torch::kLong));
    }
    tune::StackedOptimizer stack(optimizers);
    const auto& [x, y] = lanes.front()->training_;
    for (const Tensor& rows : tune::send_to(x.device(), torch::stack(orders)).split(64, 1))
      stack.descend(losses(stack.parameters(), x.index({rows}), y.index({rows})));

    const torch::NoGradGuard no_grad;
    const auto& [test_x, test_y] = lanes.front()->held_out_;
    const std::int64_t count = std::ssize(lanes);
    const Tensor loss =
        losses(stack.parameters(), test_x.expand({count, -1, -1}), test_y.expand({count, -1}))
            .cpu();
    for (std::int64_t i = 0; i < count; ++i) lanes[i]->report({{"loss", loss[i]}});
  }

 private:
  static torch::nn::Sequential make_model(int width, torch::Device device) {
    namespace nn = torch::nn;
    nn::Sequential model(nn::Linear(2, width), nn::ReLU(), nn::Linear(width, width), nn::ReLU(),
                         nn::Linear(width, 2));
    model->to(device);
    return model;
  }

  std::pair<Tensor, Tensor> training_;
  std::pair<Tensor, Tensor> held_out_;
  torch::nn::Sequential model_;
  torch::optim::Adam optimizer_;
  tune::Tracked tracked_;
};

}  // namespace

int main(int argc, char** argv) {
  return tune::serve(argc, argv, {{"spirals", tune::stacked<Spirals>()}});
}
