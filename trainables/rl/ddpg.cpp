#include <torch/torch.h>

#include "trainables/rl/off_policy.hpp"

namespace tune::rl {
namespace {

using torch::Tensor;

class Ddpg final : public OffPolicyLearner {
 public:
  explicit Ddpg(const Task& task)
      : task_(&task),
        noise_(task.config.get<double>("exploration_noise", 0.1, 0, plenty)),
        actor_(task.observation_size, task.shape, task.action_size()),
        target_actor_(task.observation_size, task.shape, task.action_size()),
        critic_(1, task.observation_size + task.action_size(), task.shape),
        target_critic_(1, task.observation_size + task.action_size(), task.shape),
        actor_optimizer_(parameters_on(task.device, {&actor_}), task.rate("actor_lr")),
        critic_optimizer_(parameters_on(task.device, {&critic_}), task.rate("critic_lr")) {
    target_actor_.to(task.device);
    target_critic_.to(task.device);
    move_targets(1);
  }

  TorchState state() override {
    return TorchState()
        .add("actor", actor_)
        .add("target_actor", target_actor_)
        .add("critic", critic_)
        .add("target_critic", target_critic_)
        .add("actor_optimizer", actor_optimizer_)
        .add("critic_optimizer", critic_optimizer_);
  }

  Tensor act(const Tensor& observations, bool explores) override {
    const Tensor actions = actor_(observations).tanh();
    return explores ? actions.add(torch::randn_like(actions), noise_).clamp(-1, 1) : actions;
  }

  std::pair<Tensor, Tensor> learn(const Transitions& batch) override {
    const Tensor critic_loss = critic_.loss(batch, targets(batch));
    critic_optimizer_.descend(critic_loss);
    const Tensor actor_loss =
        -critic_(batch.observations(), act(batch.observations(), false)).mean();
    actor_optimizer_.descend(actor_loss);
    move_targets(task_->tau);
    return {actor_loss.detach(), critic_loss.detach()};
  }

  [[nodiscard]] Metrics metrics() const override {
    return {{"actor_lr", actor_optimizer_.lr()}, {"critic_lr", critic_optimizer_.lr()}};
  }

 private:
  [[nodiscard]] Tensor targets(const Transitions& batch) const {
    const torch::NoGradGuard no_grad;
    const Tensor next = batch.next_observations();
    return batch.bootstrap(target_critic_(next, target_actor_(next).tanh()), task_->gamma);
  }

  void move_targets(double tau) {
    follow(target_actor_, actor_, tau);
    follow(target_critic_, critic_, tau);
  }

  const Task* task_;
  double noise_;
  Mlp actor_;
  Mlp target_actor_;
  Critics critic_;
  Critics target_critic_;
  FusedAdam actor_optimizer_;
  FusedAdam critic_optimizer_;
};

}  // namespace

TrainFunction ddpg(Environments environments) {
  return off_policy(std::move(environments), {"exploration_noise"},
                    [](const Task& task) { return std::make_unique<Ddpg>(task); });
}

}  // namespace tune::rl
