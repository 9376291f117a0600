#include "trainables/rl/agent.hpp"

#include <fmt/format.h>

namespace tune::rl {
namespace {

EnvironmentSpec choose(const Environments& environments, const Config& config,
                       std::vector<std::string> known) {
  known.insert(known.end(),
               {"env", "env_config", "lr", "gamma", "train_batch_size", "model/fcnet_hiddens",
                "model/fcnet_activation", "metrics_num_episodes_for_smoothing",
                "evaluation_interval", "evaluation_duration", "observation_filter"});
  config.allow_only(known);
  const auto name = config.get("env", "");
  if (const auto found = environments.find(name); found != environments.end()) {
    const Config own = config.get("env_config", Config());
    return {.make = [make = found->second, own] { return make(own); },
            .identity = {{"env", name}, {"env_config", own.json()}}};
  }
  std::string names;
  for (const auto& entry : environments)
    names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", entry.first);
  throw Error(fmt::format("parameter \"env\" is {}, but must be one of {}.",
                          name.empty() ? "missing" : '"' + name + '"', names));
}

std::optional<ObservationFilter> choose_filter(const Config& config) {
  const auto name = config.get("observation_filter", "NoFilter");
  if (name == "NoFilter") return std::nullopt;
  if (name == "MeanStdFilter") return ObservationFilter();
  throw Error(fmt::format(
      R"(parameter "observation_filter" is "{}", but must be "NoFilter" or "MeanStdFilter".)",
      name));
}

}  // namespace

Agent::Agent(Trial& trial, const Environments& environments,
             std::vector<std::string> own_parameters, std::int64_t copies, HiddenLayers hidden)
    : Lane(trial),
      environment_(choose(environments, trial.config(), std::move(own_parameters))),
      runner_(environment_, copies, trial.seed(), choose_filter(trial.config())),
      hidden_(std::move(hidden)),
      tracked_(trial.track(
          "environments",
          [this](const auto& dir) { runner_.save(dir, hidden_.is_tanh ? "tanh" : "relu"); },
          [&](const auto& dir) {
            runner_.load(dir, trial.start_reason() == StartReason::restored);
          })) {
  // The moments of dead units decay into denormal numbers, which are slow on a CPU.
  at::Context::setFlushDenormal(true);
}

std::vector<std::string> Agent::shared_with(std::vector<std::string> own) {
  own.insert(own.end(), {"env", "env_config", "observation_filter", "train_batch_size",
                         "model/fcnet_hiddens", "model/fcnet_activation"});
  return own;
}

void Agent::conclude(const Metrics& learner, const ActionRule& greedy) {
  Metrics metrics{{"learner", learner},
                  {"env_runners", runner_.summarise(smoothing_)},
                  {"timesteps_total", runner_.timesteps()}};
  if (evaluation_interval_ > 0 && (iteration() + 1) % evaluation_interval_ == 0) {
    try {
      metrics.set("evaluation", Metrics{{"env_runners", evaluate(greedy)}});
    } catch (const Error& error) {
      fail(error.what());
    }
  }
  report(metrics);
}

// Each copy plays one episode. Taking the first to end, of whichever copies, would favour short
// ones.
Metrics Agent::evaluate(const ActionRule& greedy) {
  // Every trial meets the same episodes, under a seed that none trains with.
  constexpr std::uint64_t seed = std::uint64_t{1} << 32U;
  EnvRunner runner(environment_, evaluation_episodes_, seed, runner_.filter());
  runner.freeze_filter();
  const auto rollout = host_rollout({{.lane = this, .runner = &runner}}, torch_device());
  while (runner.copies() > 0 && !has_failed()) {
    rollout->collect(runner.copies(), greedy);
    runner.drop_fresh_copies();
  }
  return runner.summarise(0);
}

}  // namespace tune::rl
