#include "trainables/rl/training.hpp"

#include <fmt/format.h>

namespace tune::rl {
namespace {

std::function<std::unique_ptr<Environment>()> choose(const Environments& environments,
                                                     const Config& config,
                                                     std::vector<std::string> known) {
  known.insert(known.end(),
               {"env", "env_config", "lr", "gamma", "train_batch_size", "model/fcnet_hiddens",
                "model/fcnet_activation", "metrics_num_episodes_for_smoothing",
                "evaluation_interval", "evaluation_duration"});
  config.allow_only(known);
  const auto name = config.get("env", "");
  if (const auto found = environments.find(name); found != environments.end()) {
    return [make = found->second, own = config.get("env_config", Config())] { return make(own); };
  }
  std::string names;
  for (const auto& entry : environments)
    names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", entry.first);
  throw Error(fmt::format("parameter \"env\" is {}, but must be one of {}.",
                          name.empty() ? "missing" : '"' + name + '"', names));
}

}  // namespace

Training::Training(Trial& trial, const Environments& environments,
                   std::vector<std::string> own_parameters, std::int64_t copies)
    : trial_(&trial),
      make_environment_(choose(environments, trial.config(), std::move(own_parameters))),
      runner_(make_environment_, copies, trial.seed()),
      gamma_(trial.config().get<double>("gamma", 0.99, 0, 1)) {
  // The moments of dead units decay into denormal numbers, which are slow on a CPU.
  at::Context::setFlushDenormal(true);
}

void Training::run(const Policy& greedy, const std::function<Metrics()>& iterate) {
  const auto smoothing =
      config().get<std::size_t>("metrics_num_episodes_for_smoothing", 10, 1, plenty);
  const auto interval = config().get<std::int64_t>("evaluation_interval", 0, 0, plenty);
  const auto episodes = config().get<std::int64_t>("evaluation_duration", 10, 1, 100'000);
  const auto tracked = trial_->track("environments", runner_);
  while (true) {
    Metrics metrics{{"learner", iterate()},
                    {"env_runners", runner_.summarise(smoothing)},
                    {"timesteps_total", runner_.timesteps()}};
    if (interval > 0 && (trial_->iteration() + 1) % interval == 0) {
      // Every trial meets the same episodes, under a seed that none trains with.
      constexpr std::uint64_t seed = std::uint64_t{1} << 32U;
      metrics.set(
          "evaluation",
          Metrics{{"env_runners", EnvRunner(make_environment_, episodes, seed).evaluate(greedy)}});
    }
    trial_->report(metrics);
  }
}

}  // namespace tune::rl
