#pragma once

// PPO, DDPG and SAC as trainables, for any environment. Link tune::rl.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "tune/worker.hpp"

namespace tune {
struct PolicyNetwork;
}

namespace tune::rl {

/// One of `count` actions. It comes as one number, from 0.
struct Discrete {
  std::int64_t count = 0;
};

/// A number between each pair of finite bounds.
struct Box {
  std::vector<double> low;
  std::vector<double> high;
};

using ActionSpace = std::variant<Discrete, Box>;

struct Step {
  double reward = 0;
  /// The episode has come to an end of its own: nothing follows this state.
  bool terminated = false;
  /// It was cut off, as by a time limit: what would have followed still counts.
  bool truncated = false;
};

/// All of an environment's randomness comes from the one that it is handed, which is checkpointed.
using Generator = std::mt19937_64;

/// A task, in episodes. Every episode must end.
class Environment {
 public:
  Environment() = default;
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  virtual ~Environment() = default;

  [[nodiscard]] virtual ActionSpace actions() const = 0;
  /// Always of the same size.
  [[nodiscard]] virtual std::vector<float> observe() const = 0;

  virtual void reset(Generator& generator) = 0;
  virtual Step step(std::span<const double> action, Generator& generator) = 0;

  /// Numbers about the episode that has just ended, such as `{{"success", has_won}}`. Their means
  /// are reported beside the mean return.
  [[nodiscard]] virtual Metrics episode_metrics() const { return {}; }

  /// All that it takes to go on in the middle of an episode.
  [[nodiscard]] virtual Json save() const = 0;
  virtual void load(const Json& saved) = 0;
};

/// Makes an environment from the parameters under "env_config".
using MakeEnvironment = std::function<std::unique_ptr<Environment>(const Config& env_config)>;
/// By the names that the parameter "env" can have.
using Environments = std::map<std::string, MakeEnvironment>;

/// Pendulum-v1 and CartPole-v1, as Gymnasium has them.
Environments classic_control();

/// Proximal policy optimisation (Schulman et al. 2017), for either kind of action.
TrainFunction ppo(const Environments& environments);
/// Deep deterministic policy gradient (Lillicrap et al. 2016), for a Box.
TrainFunction ddpg(const Environments& environments);
/// Soft actor-critic with a learned temperature (Haarnoja et al. 2018), for a Box.
TrainFunction sac(const Environments& environments);

/// A trained agent, which acts as it does in an evaluation: with its observation filter, and with
/// no exploring. It runs on the CPU, and may be used from several threads.
class Policy {
 public:
  /// From a checkpoint of any of the three, or the folder of `tune best --save`. Throws an Error.
  explicit Policy(const std::filesystem::path& checkpoint);

  /// The action for a raw observation, as `Environment::step` takes it.
  [[nodiscard]] std::vector<double> act(std::span<const float> observation) const;

 private:
  std::shared_ptr<const PolicyNetwork> network_;
};

}  // namespace tune::rl
