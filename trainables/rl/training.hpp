#pragma once

#include <functional>
#include <string>
#include <vector>

#include "trainables/rl/env_runner.hpp"

namespace tune::rl {

/// The most that a count or a rate can be.
inline constexpr std::int64_t plenty = 1 << 30;

/// What all the algorithms do around their learning: environments, evaluation and reports.
class Training {
 public:
  /// Any parameter but the shared ones and `own_parameters` is an error.
  Training(Trial& trial, const Environments& environments, std::vector<std::string> own_parameters,
           std::int64_t copies);

  [[nodiscard]] const Config& config() const { return trial_->config(); }
  [[nodiscard]] torch::Device device() const { return {trial_->device()}; }
  [[nodiscard]] Trial& trial() const { return *trial_; }
  [[nodiscard]] EnvRunner& runner() { return runner_; }
  [[nodiscard]] double gamma() const { return gamma_; }

  /// Reports after each call of `iterate` until the trial is stopped. `greedy` is evaluated.
  [[noreturn]] void run(const Policy& greedy, const std::function<Metrics()>& iterate);

 private:
  Trial* trial_;
  EnvironmentSpec environment_;
  EnvRunner runner_;
  double gamma_;
};

}  // namespace tune::rl
