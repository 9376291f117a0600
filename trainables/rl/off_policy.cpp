#include "trainables/rl/off_policy.hpp"

#include <torch/torch.h>

#include <algorithm>
#include <utility>

namespace tune::rl {
namespace {

using torch::Tensor;

std::vector<std::string> parameters_with(std::vector<std::string> own) {
  own.insert(own.end(),
             {"tau", "actor_lr", "critic_lr", "replay_buffer_config/capacity",
              "min_sample_timesteps_per_iteration", "num_steps_sampled_before_learning_starts"});
  return own;
}

}  // namespace

OffPolicyAgent::OffPolicyAgent(Trial& trial, const Environments& environments,
                               const std::vector<std::string>& own_parameters)
    : Agent(trial, environments, parameters_with(own_parameters), 1, {trial.config(), 256, "relu"}),
      tracked_buffer_(trial.track("replay_buffer", buffer_)) {
  runner().keep_rows_raw();
  const auto falls_back = [this](const std::string& name) {
    return name.ends_with("_lr") && !config().contains(name);
  };
  if (config().contains("lr") && std::ranges::none_of(parameters_with(own_parameters), falls_back))
    throw Error("parameter \"lr\" has no effect, since each rate is given by its own name.");
}

std::int64_t OffPolicyAgent::phase() const {
  return (2 * random_steps()) + (may_stay_on_device() ? 1 : 0);
}

std::int64_t OffPolicyAgent::random_steps() const {
  return std::clamp<std::int64_t>(warm_up_ - runner().timesteps(), 0, steps_);
}

bool OffPolicyAgent::may_stay_on_device() const {
  return !torch_device().is_cpu() && buffer_.most_on_device() > 0;
}

std::size_t OffPolicyAgent::most_at_once() const {
  if (may_stay_on_device()) return buffer_.most_on_device();
  return critic_shape().best_stack(torch_device(), 4, batch_size_);
}

std::vector<Metrics> OffPolicyAgent::train(const std::vector<OffPolicyAgent*>& agents,
                                           OffPolicyLearner& learner, LaneRandom& random) {
  const OffPolicyAgent& first = *agents.front();
  const torch::Device device = first.torch_device();
  const auto environments = each_of(agents, &Agent::environments);
  const auto buffers = each_of(agents, [](OffPolicyAgent* agent) {
    return Replay::Lane{.buffer = &agent->buffer_,
                        .random = Random(agent->step_seed()),
                        .runner = &agent->runner()};
  });
  // The steps are kept where they are taken.
  auto rollout = first.may_stay_on_device()
                     ? device_rollout(environments, device, first.steps_, random)
                     : nullptr;
  const auto replay =
      rollout ? device_replay(buffers, device, first.steps_) : host_replay(buffers, device);
  if (!rollout) rollout = host_rollout(environments, device);

  const ActionRule at_random = [&](const Tensor& /*inputs*/) {
    return random.uniform({first.sizes().action, 1}, -1, 1);
  };
  const ActionRule exploring = [&](const Tensor& inputs) { return learner.explore(inputs); };
  const std::int64_t random_steps = first.random_steps();
  for (std::int64_t step = 0; step < first.steps_; ++step) {
    replay->add(rollout->collect(1, step < random_steps ? at_random : exploring));
    if (step >= random_steps) learner.learn({replay->sample(first.batch_size_), first.sizes()});
  }
  rollout->finish();
  replay->finish();

  std::vector<Metrics> metrics(agents.size());
  if (random_steps == first.steps_) return metrics;
  for (std::size_t lane = 0; const Tensor& losses : learner.losses().cpu().unbind())
    metrics[lane++] = {{"actor_loss", losses[0]}, {"critic_loss", losses[1]}};
  return metrics;
}

torch::optim::Adam OffPolicyAgent::adam(torch::nn::Module& module, const char* rate) const {
  return torch::optim::Adam(
      parameters_on(torch_device(), {&module}),
      config().get<double>(rate, config().get<double>("lr", 1e-3, 0, plenty), 0, plenty));
}

Tracked OffPolicyAgent::track_model(Trial& trial, TorchState state) {
  Tracked tracked = trial.track("model", std::move(state).add("action", scale_));
  scale_.fit(box());
  return tracked;
}

const Box& OffPolicyAgent::box() const {
  const auto* box = std::get_if<Box>(&runner().actions());
  if (box == nullptr)
    throw Error("this environment has discrete actions, which only ppo can learn.");
  return *box;
}

}  // namespace tune::rl
