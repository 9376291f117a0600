#include <torch/torch.h>

#include <cmath>
#include <numbers>

#include "trainables/rl/off_policy.hpp"

namespace tune::rl {
namespace {

using torch::Tensor;

// The temperature is `initial_alpha` times a learned factor, so that a perturbed value still acts
// on a clone.
struct Temperature : torch::nn::Module {
  Temperature() { register_parameter("log_factor", torch::zeros({})); }
};

struct SacAgent final : OffPolicyAgent {
  static void step(std::span<SacAgent* const> agents);

  SacAgent(Trial& trial, const Environments& environments)
      : OffPolicyAgent(trial, environments, {"initial_alpha", "alpha_lr", "target_entropy"}),
        tracked(track_model(trial, fresh_state())) {}

  TorchState fresh_state() {
    target_critics.to(torch_device());
    copy_parameters(critics, target_critics);
    return TorchState()
        .add("actor", actor)
        .add("critic", critics)
        .add("target_critic", target_critics)
        .add("temperature", temperature)
        .add("actor_optimizer", actor_optimizer)
        .add("critic_optimizer", critic_optimizer)
        .add("alpha_optimizer", alpha_optimizer);
  }

  double initial_alpha = config().get<double>("initial_alpha", 1, 0, plenty);
  double target_entropy = config().get<Json>("target_entropy", "auto") == "auto"
                              ? -static_cast<double>(sizes().action)
                              : config().get<double>("target_entropy");
  // An action's mean, and the log of its deviation.
  MlpShape shape = actor_shape(2 * sizes().action);
  Mlp actor{shape};
  Critics critics{2, critic_shape()};
  Critics target_critics{2, critic_shape()};
  Temperature temperature;
  torch::optim::Adam actor_optimizer = adam(actor, "actor_lr");
  torch::optim::Adam critic_optimizer = adam(critics, "critic_lr");
  torch::optim::Adam alpha_optimizer = adam(temperature, "alpha_lr");
  Tracked tracked;
};

// Draws from a Gaussian, squashed by tanh.
struct Draw {
  static constexpr double least_log = -20;
  static constexpr double most_log = 2;

  Draw(const Tensor& outputs, LaneRandom& random)
      : unbounded_log(outputs.chunk(2, 1)[1]),
        log_deviation(unbounded_log.clamp(least_log, most_log)),
        noise(random.normal(log_deviation.sizes().slice(1))),
        offsets(log_deviation.exp().mul_(noise)),
        actions((outputs.chunk(2, 1)[0] + offsets).tanh_()) {}

  Tensor unbounded_log;
  Tensor log_deviation;
  Tensor noise;
  Tensor offsets;
  Tensor actions;
};

class SacStack final : public OffPolicyLearner {
 public:
  explicit SacStack(std::span<SacAgent* const> agents) : agents_(agents), first_(agents.front()) {}

  void iterate() {
    std::vector<Metrics> metrics =
        OffPolicyAgent::train({agents_.begin(), agents_.end()}, *this, random_);
    const Tensor alphas = alpha().cpu();
    for (std::int64_t lane = 0; lane < std::ssize(agents_); ++lane) {
      SacAgent& agent = *agents_[lane];
      metrics[lane].set("alpha", alphas[lane]);
      metrics[lane].set("actor_lr", rate_of(agent.actor_optimizer));
      metrics[lane].set("critic_lr", rate_of(agent.critic_optimizer));
      metrics[lane].set("alpha_lr", rate_of(agent.alpha_optimizer));
      StackedMlp actor(agent.shape, optimizer_.values().narrow(0, lane, 1));
      agent.conclude(metrics[lane], [&](const Tensor& inputs) {
        return actor.forward(inputs).chunk(2, 1)[0].tanh();
      });
    }
  }

  Tensor explore(const Tensor& inputs) override {
    return Draw(actors_.forward(inputs), random_).actions;
  }

  // The critics' step leaves the actors as they were, so one pass of those serves both losses.
  void learn(const Transitions& batch) override {
    const std::int64_t samples = first_->batch_size();
    const auto now = [&](const Tensor& both) { return both.narrow(2, 0, samples); };
    const auto next = [&](const Tensor& both) { return both.narrow(2, samples, samples); };
    alpha_ = alpha();
    critics_.take(batch);
    const Draw draw(actors_.forward(critics_.both_observations()), random_);
    // tanh's slope, times the Gaussian's constant; and each action's negative log-probability.
    const Tensor squeeze =
        torch::addcmul(squeeze_at_zero_, draw.actions, draw.actions, -root_two_pi);
    const Tensor surprise =
        squeeze.log().add_(draw.log_deviation).addcmul_(draw.noise, draw.noise, 0.5).sum(1, true);
    const Tensor next_values =
        critics_.next_values(next(draw.actions)).addcmul_(next(surprise), alpha_);
    errors_ = critics_.learn(batch.bootstrap(next_values, gamma_));

    // The actors climb the value plus alpha times the surprise.
    const Tensor actions = now(draw.actions);
    const auto [values, slopes] = critics_.appraise(actions);
    values_ = values;
    slopes.addcmul_(actions / now(squeeze), alpha_, -2 * root_two_pi);
    torch::tanh_backward_out(flow_of_means_, slopes, actions);
    torch::hardtanh_backward_out(flow_of_logs_,
                                 torch::addcmul(alpha_, flow_of_means_, now(draw.offsets)),
                                 now(draw.unbounded_log), Draw::least_log, Draw::most_log);
    actors_.backward(flow_, -1.0 / static_cast<double>(samples));
    optimizer_.step();

    // A policy with more entropy than it should have is cooled.
    entropy_ = now(surprise).mean(2, true);
    torch::sub_out(log_factor_gradient_, entropy_, target_entropy_);
    alpha_optimizer_.step();
    critics_.move_targets(tau_);
  }

  [[nodiscard]] Tensor losses() const override {
    return torch::cat(
        {-values_.mean(2) - (alpha_ * entropy_).squeeze(2), errors_.square().mean(2).sum(1, true)},
        1);
  }

 private:
  static constexpr double root_two_pi = std::numbers::sqrt2 / std::numbers::inv_sqrtpi;

  [[nodiscard]] Tensor alpha() const { return log_factor_.exp().mul_(initial_alpha_); }

  std::span<SacAgent* const> agents_;
  SacAgent* first_;
  LaneRandom random_ = random_of(agents_);
  Tensor gamma_ = lane_factor(agents_, &Agent::gamma);
  Tensor initial_alpha_ = lane_factor(agents_, &SacAgent::initial_alpha);
  Tensor target_entropy_ = lane_factor(agents_, &SacAgent::target_entropy);
  Tensor tau_ = lane_factor(agents_, &OffPolicyAgent::tau).squeeze(2);
  // A little more than it is, so that the logarithm is finite where tanh has saturated.
  Tensor squeeze_at_zero_ = gamma_.new_full({}, root_two_pi * (1 + 1e-6));

  StackedOptimizer optimizer_{optimizers_of(agents_, &SacAgent::actor_optimizer),
                              first_->shape.layout()};
  StackedMlp actors_{first_->shape, optimizer_.values(), optimizer_.gradient()};
  StackedOptimizer alpha_optimizer_{optimizers_of(agents_, &SacAgent::alpha_optimizer)};
  Tensor log_factor_ = alpha_optimizer_.values().narrow(1, 0, 1).unsqueeze(2);
  Tensor log_factor_gradient_ = alpha_optimizer_.gradient().narrow(1, 0, 1).unsqueeze(2);
  StackedCritics critics_{each_of(agents_,
                                  [](SacAgent* agent) {
                                    return StackedCritics::Lane{
                                        .optimizer = &agent->critic_optimizer,
                                        .target = &agent->target_critics};
                                  }),
                          first_->critic_shape(), 2, first_->sizes(), first_->batch_size()};

  // At the actors' outputs.
  Tensor flow_ =
      gamma_.new_empty({std::ssize(agents_), first_->shape.sizes.back(), first_->batch_size()});
  Tensor flow_of_means_ = flow_.chunk(2, 1)[0];
  Tensor flow_of_logs_ = flow_.chunk(2, 1)[1];
  // Of the last batch.
  Tensor alpha_;
  Tensor errors_;
  Tensor values_;
  Tensor entropy_;
};

void SacAgent::step(std::span<SacAgent* const> agents) {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  SacStack(agents).iterate();
}

}  // namespace

TrainFunction sac(const Environments& environments) { return stacked<SacAgent>(environments); }

}  // namespace tune::rl
