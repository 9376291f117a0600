#pragma once

#include <span>
#include <string>
#include <vector>

#include "trainables/rl/networks.hpp"
#include "trainables/rl/rollout.hpp"

namespace tune::rl {

/// The most that a count or a rate can be.
inline constexpr std::int64_t plenty = 1 << 30;

/// What all the algorithms have around their learning: environments, evaluation and reports.
class Agent : public Lane {
 public:
  [[nodiscard]] torch::Device torch_device() const { return {device()}; }
  [[nodiscard]] EnvRunner& runner() { return runner_; }
  [[nodiscard]] const EnvRunner& runner() const { return runner_; }
  [[nodiscard]] LaneEnvironments environments() { return {.lane = this, .runner = &runner_}; }
  [[nodiscard]] const HiddenLayers& hidden() const { return hidden_; }
  [[nodiscard]] double gamma() const { return gamma_; }

  /// Reports an iteration, with an evaluation of `greedy` if one is due. That is this lane's alone.
  void conclude(const Metrics& learner, const ActionRule& greedy);

 protected:
  /// Any parameter but the common ones and `own_parameters` is an error.
  Agent(Trial& trial, const Environments& environments, std::vector<std::string> own_parameters,
        std::int64_t copies, HiddenLayers hidden);

  /// The parameters that every stack shares, and `own`.
  static std::vector<std::string> shared_with(std::vector<std::string> own);

 private:
  Metrics evaluate(const ActionRule& greedy);

  EnvironmentSpec environment_;
  EnvRunner runner_;
  HiddenLayers hidden_;
  double gamma_ = config().get<double>("gamma", 0.99, 0, 1);
  std::size_t smoothing_ =
      config().get<std::size_t>("metrics_num_episodes_for_smoothing", 10, 1, plenty);
  std::int64_t evaluation_interval_ =
      config().get<std::int64_t>("evaluation_interval", 0, 0, plenty);
  std::int64_t evaluation_episodes_ =
      config().get<std::int64_t>("evaluation_duration", 10, 1, 100'000);
  Tracked tracked_;
};

/// `get(agent)` for each, as [lanes, 1, 1] on their device.
template <class Kind, class Get>
torch::Tensor lane_factor(std::span<Kind* const> agents, const Get& get) {
  return lane_column(each_of(agents, get), agents.front()->torch_device()).unsqueeze(2);
}

template <class Kind>
LaneRandom random_of(std::span<Kind* const> agents) {
  return {each_of(agents, [](Kind* agent) { return step_generator(*agent); }),
          agents.front()->torch_device()};
}

}  // namespace tune::rl
