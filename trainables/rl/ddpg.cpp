#include <torch/torch.h>

#include "trainables/rl/off_policy.hpp"

namespace tune::rl {
namespace {

using torch::Tensor;

struct DdpgAgent final : OffPolicyAgent {
  static void step(std::span<DdpgAgent* const> agents);

  DdpgAgent(Trial& trial, const Environments& environments)
      : OffPolicyAgent(trial, environments, {"exploration_noise"}),
        tracked(track_model(trial, fresh_state())) {}

  TorchState fresh_state() {
    target_actor.to(torch_device());
    target_critic.to(torch_device());
    copy_parameters(actor, target_actor);
    copy_parameters(critic, target_critic);
    return TorchState()
        .add("actor", actor)
        .add("target_actor", target_actor)
        .add("critic", critic)
        .add("target_critic", target_critic)
        .add("actor_optimizer", actor_optimizer)
        .add("critic_optimizer", critic_optimizer);
  }

  double noise = config().get<double>("exploration_noise", 0.1, 0, plenty);
  MlpShape shape = actor_shape(sizes().action);
  Mlp actor{shape};
  Mlp target_actor{shape};
  Critics critic{1, critic_shape()};
  Critics target_critic{1, critic_shape()};
  torch::optim::Adam actor_optimizer = adam(actor, "actor_lr");
  torch::optim::Adam critic_optimizer = adam(critic, "critic_lr");
  Tracked tracked;
};

class DdpgStack final : public OffPolicyLearner {
 public:
  explicit DdpgStack(std::span<DdpgAgent* const> agents)
      : agents_(agents), first_(agents.front()) {}

  void iterate() {
    std::vector<Metrics> metrics =
        OffPolicyAgent::train({agents_.begin(), agents_.end()}, *this, random_);
    for (std::int64_t lane = 0; lane < std::ssize(agents_); ++lane) {
      DdpgAgent& agent = *agents_[lane];
      metrics[lane].set("actor_lr", rate_of(agent.actor_optimizer));
      metrics[lane].set("critic_lr", rate_of(agent.critic_optimizer));
      StackedMlp actor(agent.shape, optimizer_.values().narrow(0, lane, 1));
      agent.conclude(metrics[lane],
                     [&](const Tensor& inputs) { return actor.forward(inputs).tanh(); });
    }
  }

  Tensor explore(const Tensor& inputs) override {
    const Tensor actions = actors_.forward(inputs).tanh();
    return actions.addcmul_(random_.normal(actions.sizes().slice(1)), noise_).clamp_(-1, 1);
  }

  void learn(const Transitions& batch) override {
    critics_.take(batch);
    const Tensor next = target_actors_.forward(critics_.next_observations()).tanh();
    errors_ = critics_.learn(batch.bootstrap(critics_.next_values(next), gamma_));

    const Tensor actions = actors_.forward(critics_.observations()).tanh();
    const auto [values, slopes] = critics_.appraise(actions);
    values_ = values;
    actors_.backward(torch::tanh_backward(slopes, actions),
                     -1.0 / static_cast<double>(actions.size(2)));
    optimizer_.step();
    target_values_.lerp_(optimizer_.values(), tau_);
    critics_.move_targets(tau_);
  }

  [[nodiscard]] Tensor losses() const override {
    return torch::cat({-values_.mean(2), errors_.square().mean(2)}, 1);
  }

 private:
  std::span<DdpgAgent* const> agents_;
  DdpgAgent* first_;
  LaneRandom random_ = random_of(agents_);
  Tensor gamma_ = lane_factor(agents_, &Agent::gamma);
  Tensor noise_ = lane_factor(agents_, &DdpgAgent::noise);
  Tensor tau_ = lane_factor(agents_, &OffPolicyAgent::tau).squeeze(2);

  StackedOptimizer optimizer_{optimizers_of(agents_, &DdpgAgent::actor_optimizer),
                              first_->shape.layout()};
  Tensor target_values_ = stack_modules(
      each_of(agents_, [](DdpgAgent* agent) -> torch::nn::Module* { return &agent->target_actor; }),
      first_->shape.layout());
  StackedMlp actors_{first_->shape, optimizer_.values(), optimizer_.gradient()};
  StackedMlp target_actors_{first_->shape, target_values_};
  StackedCritics critics_{each_of(agents_,
                                  [](DdpgAgent* agent) {
                                    return StackedCritics::Lane{
                                        .optimizer = &agent->critic_optimizer,
                                        .target = &agent->target_critic};
                                  }),
                          first_->critic_shape(), 1, first_->sizes(), first_->batch_size()};
  // Of the last batch.
  Tensor errors_;
  Tensor values_;
};

void DdpgAgent::step(std::span<DdpgAgent* const> agents) {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  DdpgStack(agents).iterate();
}

}  // namespace

TrainFunction ddpg(const Environments& environments) { return stacked<DdpgAgent>(environments); }

}  // namespace tune::rl
