#include "trainables/rl/off_policy.hpp"

#include <torch/torch.h>

#include <algorithm>

#include "trainables/rl/replay_buffer.hpp"

namespace tune::rl {
namespace {

using torch::Tensor;

[[noreturn]] void train(Training& training, const Task& task, OffPolicyLearner& learner) {
  const Config& config = training.config();
  const auto batch_size = config.get<std::int64_t>("train_batch_size", 256, 1, plenty);
  const auto steps =
      config.get<std::int64_t>("min_sample_timesteps_per_iteration", 1000, 1, plenty);
  const auto warm_up =
      config.get<std::int64_t>("num_steps_sampled_before_learning_starts", 500, 0, plenty);
  ReplayBuffer buffer(config.get<std::int64_t>("replay_buffer_config/capacity", 100'000, 1, plenty),
                      task.observation_size, task.action_size());
  ActionScale scale(task.actions);
  scale.to(task.device);
  const auto tracked_model = training.trial().track("model", learner.state().add("action", scale));
  const auto tracked_buffer = training.trial().track("replay_buffer", buffer);

  EnvRunner& runner = training.runner();
  const Policy greedy = [&](const Tensor& seen) {
    return scale(learner.act(seen.to(task.device), false));
  };
  const Policy exploring = [&](const Tensor& seen) {
    if (runner.timesteps() >= warm_up) return scale(learner.act(seen.to(task.device), true));
    return scale(torch::empty({seen.size(0), task.action_size()}, task.device).uniform_(-1, 1));
  };
  training.run(greedy, [&] {
    std::pair<Tensor, Tensor> losses;
    for (std::int64_t step = 0; step < steps; ++step) {
      buffer.add(runner.collect(1, exploring).rows());
      if (runner.timesteps() > warm_up)
        losses = learner.learn(buffer.sample(batch_size, task.device));
    }
    Metrics metrics = learner.metrics();
    if (losses.first.defined()) {
      metrics.set("actor_loss", losses.first);
      metrics.set("critic_loss", losses.second);
    }
    return metrics;
  });
}

}  // namespace

Critics::Critics(int count, std::int64_t inputs, const Shape& shape) {
  for (int i = 0; i < count; ++i)
    nets_.push_back(register_module(std::to_string(i), std::make_shared<Mlp>(inputs, shape, 1)));
}

Tensor Critics::operator()(const Tensor& observations, const Tensor& actions) const {
  const Tensor inputs = torch::cat({observations, actions}, 1);
  Tensor lowest;
  for (const auto& net : nets_)
    lowest = lowest.defined() ? torch::minimum(lowest, (*net)(inputs)) : (*net)(inputs);
  return lowest.squeeze(1);
}

Tensor Critics::loss(const Transitions& batch, const Tensor& targets) const {
  const Tensor inputs = torch::cat({batch.observations(), batch.actions()}, 1);
  std::vector<Tensor> errors;
  errors.reserve(nets_.size());
  for (const auto& net : nets_)
    errors.push_back(torch::mse_loss((*net)(inputs).squeeze(1), targets));
  return torch::stack(errors).sum();
}

TrainFunction off_policy(
    Environments environments, std::vector<std::string> own_parameters,
    std::function<std::unique_ptr<OffPolicyLearner>(const Task&)> make_learner) {
  own_parameters.insert(
      own_parameters.end(),
      {"tau", "actor_lr", "critic_lr", "replay_buffer_config/capacity",
       "min_sample_timesteps_per_iteration", "num_steps_sampled_before_learning_starts"});
  return [environments = std::move(environments), known = std::move(own_parameters),
          make_learner = std::move(make_learner)](Trial& trial) {
    Training training(trial, environments, known, 1);
    const auto falls_back = [&](const std::string& name) {
      return name.ends_with("_lr") && !trial.config().contains(name);
    };
    if (trial.config().contains("lr") && std::ranges::none_of(known, falls_back)) {
      throw Error("parameter \"lr\" has no effect, since each rate is given by its own name.");
    }
    const auto* box = std::get_if<Box>(&training.runner().actions());
    if (box == nullptr)
      throw Error("this environment has discrete actions, which only ppo can learn.");
    const Task task{.config = trial.config(),
                    .device = training.device(),
                    .observation_size = training.runner().observation_size(),
                    .actions = *box,
                    .gamma = training.gamma()};
    train(training, task, *make_learner(task));
  };
}

}  // namespace tune::rl
