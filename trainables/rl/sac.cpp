#include <torch/torch.h>

#include <numbers>

#include "trainables/rl/off_policy.hpp"

namespace tune::rl {
namespace {

using torch::Tensor;

// `initial_alpha` times a learned factor, so that a perturbed value still acts on a clone.
class Temperature : public torch::nn::Module {
 public:
  explicit Temperature(const Config& config)
      : initial_(config.get<double>("initial_alpha", 1, 0, plenty)),
        log_factor_(register_parameter("log_factor", torch::zeros({}))) {}

  [[nodiscard]] Tensor value() const { return log_factor_.detach().exp() * initial_; }
  /// Descending this cools a policy that has more entropy than it should.
  [[nodiscard]] Tensor loss(const Tensor& excess_entropy) const {
    return log_factor_ * excess_entropy;
  }

 private:
  double initial_;
  Tensor log_factor_;
};

double read_target_entropy(const Task& task) {
  const bool is_automatic = task.config.get<Json>("target_entropy", "auto") == "auto";
  return is_automatic ? -static_cast<double>(task.action_size())
                      : task.config.get<double>("target_entropy");
}

class Sac final : public OffPolicyLearner {
 public:
  explicit Sac(const Task& task)
      : task_(&task),
        target_entropy_(read_target_entropy(task)),
        actor_(task.observation_size, task.shape, 2 * task.action_size()),
        critics_(2, task.observation_size + task.action_size(), task.shape),
        target_critics_(2, task.observation_size + task.action_size(), task.shape),
        temperature_(task.config),
        actor_optimizer_(parameters_on(task.device, {&actor_}), task.rate("actor_lr")),
        critic_optimizer_(parameters_on(task.device, {&critics_}), task.rate("critic_lr")),
        alpha_optimizer_(parameters_on(task.device, {&temperature_}), task.rate("alpha_lr")) {
    target_critics_.to(task.device);
    follow(target_critics_, critics_, 1);
  }

  TorchState state() override {
    return TorchState()
        .add("actor", actor_)
        .add("critic", critics_)
        .add("target_critic", target_critics_)
        .add("temperature", temperature_)
        .add("actor_optimizer", actor_optimizer_)
        .add("critic_optimizer", critic_optimizer_)
        .add("alpha_optimizer", alpha_optimizer_);
  }

  Tensor act(const Tensor& observations, bool explores) override {
    return explores ? sample(observations).actions : actor_(observations).chunk(2, 1)[0].tanh();
  }

  std::pair<Tensor, Tensor> learn(const Transitions& batch) override {
    const Tensor alpha = temperature_.value();
    const Tensor critic_loss = critics_.loss(batch, targets(batch, alpha));
    critic_optimizer_.descend(critic_loss);

    const Sample now = sample(batch.observations());
    const Tensor entropy = -now.log_probabilities.mean();
    const Tensor actor_loss =
        -critics_(batch.observations(), now.actions).mean() - (alpha * entropy);
    actor_optimizer_.descend(actor_loss);
    alpha_optimizer_.descend(temperature_.loss(entropy.detach() - target_entropy_));
    follow(target_critics_, critics_, task_->tau);
    return {actor_loss.detach(), critic_loss.detach()};
  }

  [[nodiscard]] Metrics metrics() const override {
    return {{"alpha", temperature_.value()},
            {"actor_lr", actor_optimizer_.lr()},
            {"critic_lr", critic_optimizer_.lr()},
            {"alpha_lr", alpha_optimizer_.lr()}};
  }

 private:
  struct Sample {
    Tensor actions;
    Tensor log_probabilities;
  };

  // A Gaussian, squashed by tanh.
  [[nodiscard]] Sample sample(const Tensor& observations) const {
    const auto halves = actor_(observations).chunk(2, 1);
    const Tensor log_deviation = halves[1].clamp(-20, 2);
    const Tensor noise = torch::randn_like(log_deviation);
    const Tensor actions = torch::addcmul(halves[0], log_deviation.exp(), noise).tanh();
    const Tensor of_noise = (noise.square() + std::log(2 * std::numbers::pi)) * -0.5;
    const Tensor squeezing = torch::log((1 + 1e-6) - actions.square());
    return {.actions = actions, .log_probabilities = (of_noise - log_deviation - squeezing).sum(1)};
  }

  [[nodiscard]] Tensor targets(const Transitions& batch, const Tensor& alpha) const {
    const torch::NoGradGuard no_grad;
    const Tensor next = batch.next_observations();
    const Sample then = sample(next);
    return batch.bootstrap(target_critics_(next, then.actions) - (alpha * then.log_probabilities),
                           task_->gamma);
  }

  const Task* task_;
  double target_entropy_;
  Mlp actor_;
  Critics critics_;
  Critics target_critics_;
  Temperature temperature_;
  FusedAdam actor_optimizer_;
  FusedAdam critic_optimizer_;
  FusedAdam alpha_optimizer_;
};

}  // namespace

TrainFunction sac(Environments environments) {
  return off_policy(std::move(environments), {"initial_alpha", "alpha_lr", "target_entropy"},
                    [](const Task& task) { return std::make_unique<Sac>(task); });
}

}  // namespace tune::rl
