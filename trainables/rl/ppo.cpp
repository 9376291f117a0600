#include <torch/torch.h>

#include <numbers>

#include "trainables/rl/networks.hpp"
#include "trainables/rl/training.hpp"
#include "tune/torch.hpp"

namespace tune::rl {
namespace {

using torch::Tensor;

// Of some actions under a policy. The logarithms are short of a constant.
struct Likelihood {
  Tensor log_probabilities;
  Tensor entropy;
};

// A categorical distribution over Discrete actions, or a Gaussian over a Box.
class Actor : public torch::nn::Module {
 public:
  Actor(const EnvRunner& runner, const Shape& shape) {
    std::int64_t outputs = 0;
    if (const auto* box = std::get_if<Box>(&runner.actions())) {
      scale_ = register_module("action", std::make_shared<ActionScale>(*box));
      outputs = scale_->size();
      log_deviation_ = register_parameter("log_deviation", torch::zeros({outputs}));
    } else {
      outputs = std::get<Discrete>(runner.actions()).count;
    }
    net_ = register_module("net", std::make_shared<Mlp>(runner.observation_size(), shape, outputs));
    net_->make_orthogonal(0.01);
  }

  [[nodiscard]] Actions act(const Tensor& observations, bool explores) const {
    const Tensor outputs = (*net_)(observations);
    if (scale_) {
      return (*scale_)(explores ? outputs + (torch::randn_like(outputs) * log_deviation_.exp())
                                : outputs);
    }
    // Gumbel noise samples as multinomial does, but lets a diverged network go on.
    const Tensor chosen =
        (explores ? outputs - torch::empty_like(outputs).exponential_().log() : outputs)
            .argmax(1, true);
    return {.learnt = chosen, .applied = chosen};
  }

  [[nodiscard]] Likelihood likelihood(const Tensor& observations, const Tensor& actions) const {
    const Tensor outputs = (*net_)(observations);
    if (scale_) {
      const Tensor spread = log_deviation_.sum();
      const Tensor distances = ((actions - outputs) / log_deviation_.exp()).square().sum(1);
      const double of_unit_normal = std::log(2 * std::numbers::pi * std::numbers::e) / 2;
      return {.log_probabilities = (distances * -0.5) - spread,
              .entropy = spread + (of_unit_normal * static_cast<double>(scale_->size()))};
    }
    const Tensor logarithms = outputs.log_softmax(1);
    return {.log_probabilities = logarithms.gather(1, actions.to(torch::kLong)).squeeze(1),
            .entropy = -(logarithms.exp() * logarithms).sum(1).mean()};
  }

 private:
  std::shared_ptr<Mlp> net_;
  std::shared_ptr<ActionScale> scale_;
  Tensor log_deviation_;
};

// The value of a state. The network learns it in units that follow the returns (van Hasselt et al.
// 2016), so that one rate suits every reward scale and discount.
class Critic : public torch::nn::Module {
 public:
  Critic(std::int64_t observation_size, const Shape& shape)
      : net_(register_module("net", std::make_shared<Mlp>(observation_size, shape, 1))),
        mean_(register_buffer("mean", torch::zeros({}))),
        deviation_(register_buffer("deviation", torch::ones({}))) {
    net_->make_orthogonal(1);
  }

  [[nodiscard]] Tensor standardised(const Tensor& observations) const {
    return (*net_)(observations).squeeze(1);
  }
  Tensor operator()(const Tensor& observations) const {
    return (standardised(observations) * deviation_) + mean_;
  }

  /// Moves the units towards those of `returns`, leaving every value as it was, and returns those
  /// in the new units.
  Tensor adopt_units_of(const Tensor& returns) {
    constexpr double remembered_steps = 1000;
    const auto count = static_cast<double>(returns.size(0));
    const double weight = count / (count + remembered_steps);
    const Tensor mean = torch::lerp(mean_, returns.mean(), weight);
    const Tensor deviation =
        torch::lerp(deviation_, (returns - mean).square().mean().sqrt(), weight).clamp_min(1e-4);
    net_->output()->weight.mul_(deviation_ / deviation);
    net_->output()->bias.mul_(deviation_).add_(mean_ - mean).div_(deviation);
    mean_.copy_(mean);
    deviation_.copy_(deviation);
    return (returns - mean) / deviation;
  }

 private:
  std::shared_ptr<Mlp> net_;
  Tensor mean_;
  Tensor deviation_;
};

struct Settings {
  const Config& config;
  double lr = config.get<double>("lr", 3e-4, 0, plenty);
  double lambda = config.get<double>("lambda", 0.95, 0, 1);
  double clip = config.get<double>("clip_param", 0.2, 0, plenty);
  double entropy_coeff = config.get<double>("entropy_coeff", 0, 0, plenty);
  double vf_loss_coeff = config.get<double>("vf_loss_coeff", 0.5, 0, plenty);
  double grad_clip = config.get<double>("grad_clip", 0.5, 0, plenty);
  std::int64_t batch_size = config.get<std::int64_t>("train_batch_size", 4000, 1, plenty);
  std::int64_t minibatch_size = config.get<std::int64_t>("minibatch_size", 128, 1, plenty);
  std::int64_t epochs = config.get<std::int64_t>("num_epochs", 10, 1, plenty);
  Shape shape{config, 64, "tanh"};
};

class Ppo {
 public:
  explicit Ppo(Training& training)
      : training_(&training),
        settings_{.config = training.config()},
        actor_(training.runner(), settings_.shape),
        critic_(training.runner().observation_size(), settings_.shape),
        optimizer_(parameters_on(training.device(), {&actor_, &critic_}), settings_.lr) {}

  TorchState state() { return TorchState(optimizer_).add("actor", actor_).add("critic", critic_); }

  Policy policy(bool explores) {
    return [this, explores](const Tensor& seen) {
      return actor_.act(seen.to(training_->device()), explores);
    };
  }

  Metrics iterate() {
    const std::vector<Tensor> batch =
        prepare(training_->runner().collect(settings_.batch_size, policy(true)));
    // Minibatches of about equal size: a small rest would take a whole step on a few samples.
    const std::int64_t parts =
        (settings_.batch_size + settings_.minibatch_size - 1) / settings_.minibatch_size;
    std::vector<Tensor> losses;
    for (std::int64_t epoch = 0; epoch < settings_.epochs; ++epoch) {
      losses.clear();
      const Tensor order =
          torch::randperm(settings_.batch_size, torch::kLong).to(training_->device());
      for (const Tensor& rows : order.tensor_split(parts)) losses.push_back(learn(batch, rows));
    }
    const Tensor means = torch::stack(losses).mean(0).cpu();
    return {{"policy_loss", means[0]},
            {"vf_loss", means[1]},
            {"entropy", means[2]},
            {"lr", optimizer_.lr()}};
  }

 private:
  enum Column : std::uint8_t { observations, actions, log_probabilities, advantages, returns };

  std::vector<Tensor> prepare(const Transitions& collected) {
    const torch::NoGradGuard no_grad;
    const Transitions steps = collected.with_rows(collected.rows().to(training_->device()));
    const double gamma = training_->gamma();
    const Tensor values = critic_(steps.observations());
    const Tensor errors = steps.bootstrap(critic_(steps.next_observations()), gamma) - values;
    const Tensor gains = estimate_advantages(collected, errors, training_->runner().copies(),
                                             gamma * settings_.lambda);
    return {steps.observations().contiguous(), steps.actions().contiguous(),
            actor_.likelihood(steps.observations(), steps.actions()).log_probabilities,
            (gains - gains.mean()) / (gains.std(/*unbiased=*/false) + 1e-8),
            critic_.adopt_units_of(values + gains)};
  }

  Tensor learn(const std::vector<Tensor>& batch, const Tensor& rows) {
    const auto column = [&](Column which) { return batch[which].index_select(0, rows); };
    const Tensor seen = column(observations);
    const Tensor gains = column(advantages);
    const Likelihood now = actor_.likelihood(seen, column(actions));
    const Tensor ratio = (now.log_probabilities - column(log_probabilities)).exp();
    const Tensor clipped = ratio.clamp(1 - settings_.clip, 1 + settings_.clip);
    const Tensor policy_loss = -torch::minimum(ratio * gains, clipped * gains).mean();
    const Tensor value_loss = torch::mse_loss(critic_.standardised(seen), column(returns));
    Tensor loss = policy_loss.add(value_loss, settings_.vf_loss_coeff);
    if (settings_.entropy_coeff > 0) loss = loss.sub(now.entropy, settings_.entropy_coeff);
    optimizer_.descend(loss, settings_.grad_clip);
    const torch::NoGradGuard no_grad;
    return torch::stack({policy_loss, value_loss, now.entropy});
  }

  Training* training_;
  Settings settings_;
  Actor actor_;
  Critic critic_;
  FusedAdam optimizer_;
};

}  // namespace

TrainFunction ppo(Environments environments) {
  return [environments = std::move(environments)](Trial& trial) {
    Training training(trial, environments,
                      {"lambda", "clip_param", "entropy_coeff", "vf_loss_coeff", "grad_clip",
                       "minibatch_size", "num_epochs", "num_envs_per_env_runner"},
                      trial.config().get<std::int64_t>("num_envs_per_env_runner", 8, 1, 100'000));
    Ppo learner(training);
    const auto tracked = trial.track("model", learner.state());
    training.run(learner.policy(false), [&] { return learner.iterate(); });
  };
}

}  // namespace tune::rl
