#include "trainables/rl/training.hpp"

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

Training::Training(Trial& trial, const Environments& environments,
                   std::vector<std::string> own_parameters, std::int64_t copies)
    : trial_(&trial),
      environment_(choose(environments, trial.config(), std::move(own_parameters))),
      runner_(environment_, copies, trial.seed(), choose_filter(trial.config())),
      gamma_(trial.config().get<double>("gamma", 0.99, 0, 1)) {
  // The moments of dead units decay into denormal numbers, which are slow on a CPU.
  at::Context::setFlushDenormal(true);
  detail::mark_endless(trial);
}

void Training::run(const Policy& greedy, const std::function<Metrics()>& iterate) {
  const auto smoothing =
      config().get<std::size_t>("metrics_num_episodes_for_smoothing", 10, 1, plenty);
  const auto interval = config().get<std::int64_t>("evaluation_interval", 0, 0, plenty);
  const auto episodes = config().get<std::int64_t>("evaluation_duration", 10, 1, 100'000);
  const auto tracked = trial_->track(
      "environments", [this](const auto& dir) { runner_.save(dir); },
      [this](const auto& dir) {
        runner_.load(dir, trial_->start_reason() == StartReason::restored);
      });
  for (std::int64_t iteration = trial_->iteration() + 1;; ++iteration) {
    Metrics metrics{{"learner", iterate()},
                    {"env_runners", runner_.summarise(smoothing)},
                    {"timesteps_total", runner_.timesteps()}};
    if (interval > 0 && iteration % interval == 0) {
      // Every trial meets the same episodes, under a seed that none trains with.
      constexpr std::uint64_t seed = std::uint64_t{1} << 32U;
      metrics.set(
          "evaluation",
          Metrics{{"env_runners",
                   EnvRunner(environment_, episodes, seed, runner_.filter()).evaluate(greedy)}});
    }
    trial_->report(metrics);
  }
}

}  // namespace tune::rl
