#pragma once

#include <torch/optim/adam.h>

#include <functional>
#include <string>
#include <vector>

#include "trainables/rl/agent.hpp"
#include "trainables/rl/critics.hpp"
#include "trainables/rl/replay_buffer.hpp"
#include "tune/torch.hpp"

// What DDPG and SAC share.

namespace tune::rl {

/// A stack's learning: from one batch of old experience for each step that it takes.
class OffPolicyLearner {
 public:
  OffPolicyLearner() = default;
  OffPolicyLearner(const OffPolicyLearner&) = delete;
  OffPolicyLearner& operator=(const OffPolicyLearner&) = delete;
  virtual ~OffPolicyLearner() = default;

  /// An ActionRule, with actions between -1 and 1.
  virtual torch::Tensor explore(const torch::Tensor& inputs) = 0;
  virtual void learn(const Transitions& batch) = 0;
  /// The actors' and the critics' loss in the last `learn`: [lanes, 2].
  [[nodiscard]] virtual torch::Tensor losses() const = 0;
};

class OffPolicyAgent : public Agent {
 public:
  static std::vector<std::string> shared() {
    return shared_with({"min_sample_timesteps_per_iteration"});
  }

  /// One stack agrees on `random_steps` and `may_stay_on_device`.
  [[nodiscard]] std::int64_t phase() const final;
  [[nodiscard]] std::size_t most_at_once() const final;

  [[nodiscard]] double tau() const { return tau_; }
  [[nodiscard]] std::int64_t batch_size() const { return batch_size_; }
  [[nodiscard]] Sizes sizes() const { return runner().sizes(); }
  [[nodiscard]] MlpShape critic_shape() const {
    return hidden().between(sizes().observation + sizes().action, 1);
  }

  /// One iteration of the stack. Returns each lane's losses, which are absent before it learns.
  static std::vector<Metrics> train(const std::vector<OffPolicyAgent*>& agents,
                                    OffPolicyLearner& learner, LaneRandom& random);

 protected:
  OffPolicyAgent(Trial& trial, const Environments& environments,
                 const std::vector<std::string>& own_parameters);

  [[nodiscard]] MlpShape actor_shape(std::int64_t outputs) const {
    return hidden().between(sizes().observation, outputs);
  }
  /// Adam at a rate such as "actor_lr", which is "lr" unless it is given.
  [[nodiscard]] torch::optim::Adam adam(torch::nn::Module& module, const char* rate) const;
  /// Tracks the state as "model", with the actions' scale.
  Tracked track_model(Trial& trial, TorchState state);

 private:
  [[nodiscard]] const Box& box() const;
  /// Those that it has yet to take in this iteration.
  [[nodiscard]] std::int64_t random_steps() const;
  /// Whether it trains on a GPU that has room for its replay buffer.
  [[nodiscard]] bool may_stay_on_device() const;

  double tau_ = config().get<double>("tau", 0.005, 0, 1);
  std::int64_t batch_size_ = config().get<std::int64_t>("train_batch_size", 256, 1, plenty);
  std::int64_t steps_ =
      config().get<std::int64_t>("min_sample_timesteps_per_iteration", 1000, 1, plenty);
  std::int64_t warm_up_ =
      config().get<std::int64_t>("num_steps_sampled_before_learning_starts", 500, 0, plenty);
  ActionScale scale_{box()};
  ReplayBuffer buffer_{
      config().get<std::int64_t>("replay_buffer_config/capacity", 100'000, 1, plenty), sizes()};
  Tracked tracked_buffer_;
};

inline double rate_of(const torch::optim::Optimizer& optimizer) {
  return optimizer.param_groups().front().options().get_lr();
}

/// That member of each agent.
template <class Kind>
std::vector<torch::optim::Optimizer*> optimizers_of(std::span<Kind* const> agents,
                                                    torch::optim::Adam Kind::* member) {
  return each_of(agents,
                 [&](Kind* agent) -> torch::optim::Optimizer* { return &(agent->*member); });
}

}  // namespace tune::rl
