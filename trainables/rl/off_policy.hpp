#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "trainables/rl/networks.hpp"
#include "trainables/rl/training.hpp"
#include "tune/torch.hpp"

// What DDPG and SAC share.

namespace tune::rl {

/// The values of an action in a state, by one network or several.
class Critics : public torch::nn::Module {
 public:
  Critics(int count, std::int64_t inputs, const Shape& shape);

  /// The lowest of the values.
  torch::Tensor operator()(const torch::Tensor& observations, const torch::Tensor& actions) const;
  /// The networks' mean squared errors, summed.
  [[nodiscard]] torch::Tensor loss(const Transitions& batch, const torch::Tensor& targets) const;

 private:
  std::vector<std::shared_ptr<Mlp>> nets_;
};

/// What an off-policy learner is made from.
struct Task {
  const Config& config;
  torch::Device device;
  std::int64_t observation_size;
  Box actions;
  double gamma;
  double tau = config.get<double>("tau", 0.005, 0, 1);
  Shape shape{config, 256, "relu"};

  [[nodiscard]] std::int64_t action_size() const { return std::ssize(actions.low); }
  /// A rate such as "actor_lr", which is "lr" unless it is given.
  [[nodiscard]] double rate(const char* name) const {
    return config.get<double>(name, config.get<double>("lr", 1e-3, 0, plenty), 0, plenty);
  }
};

/// Learns from one batch of old experience for each step that it takes.
class OffPolicyLearner {
 public:
  OffPolicyLearner() = default;
  OffPolicyLearner(const OffPolicyLearner&) = delete;
  OffPolicyLearner& operator=(const OffPolicyLearner&) = delete;
  virtual ~OffPolicyLearner() = default;

  virtual TorchState state() = 0;
  /// Between -1 and 1.
  virtual torch::Tensor act(const torch::Tensor& observations, bool explores) = 0;
  /// Returns the actor's loss and the critics'.
  virtual std::pair<torch::Tensor, torch::Tensor> learn(const Transitions& batch) = 0;
  [[nodiscard]] virtual Metrics metrics() const = 0;
};

TrainFunction off_policy(
    Environments environments, std::vector<std::string> own_parameters,
    std::function<std::unique_ptr<OffPolicyLearner>(const Task&)> make_learner);

}  // namespace tune::rl
