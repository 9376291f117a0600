#pragma once

#include <torch/types.h>

#include <cstdint>
#include <utility>

namespace tune::rl {

/// Steps of experience as one matrix of floats, a row each, so that they move and are sampled in
/// one piece.
class Transitions {
 public:
  static constexpr std::int64_t scalars = 3;

  /// A row is the observation, the action, the next observation, and then the scalars below.
  Transitions(torch::Tensor rows, std::int64_t observation_size)
      : rows_(std::move(rows)), observation_size_(observation_size) {}

  [[nodiscard]] const torch::Tensor& rows() const { return rows_; }
  [[nodiscard]] Transitions with_rows(torch::Tensor rows) const {
    return {std::move(rows), observation_size_};
  }

  [[nodiscard]] torch::Tensor observations() const { return rows_.slice(1, 0, observation_size_); }
  [[nodiscard]] torch::Tensor actions() const {
    return rows_.slice(1, observation_size_, -scalars - observation_size_);
  }
  /// At an episode's end it is that episode's last, not the next one's first.
  [[nodiscard]] torch::Tensor next_observations() const {
    return rows_.slice(1, -scalars - observation_size_, -scalars);
  }
  [[nodiscard]] torch::Tensor rewards() const { return rows_.select(1, -3); }
  /// 0 where the episode terminated, and otherwise 1: a truncated one's next state has a value.
  [[nodiscard]] torch::Tensor has_future() const { return rows_.select(1, -2); }
  /// 0 where the episode ended in either way, and otherwise 1.
  [[nodiscard]] torch::Tensor goes_on() const { return rows_.select(1, -1); }

  /// The reward, and the discounted value of the next state.
  [[nodiscard]] torch::Tensor bootstrap(const torch::Tensor& next_values, double gamma) const {
    return torch::addcmul(rewards(), has_future(), next_values, gamma);
  }

 private:
  torch::Tensor rows_;
  std::int64_t observation_size_;
};

/// Generalised advantage estimates (Schulman et al. 2016) from the one-step `errors` of
/// transitions, of which every `stride`th is of the same environment.
inline torch::Tensor estimate_advantages(const Transitions& transitions,
                                         const torch::Tensor& errors, std::int64_t stride,
                                         double decay) {
  const torch::Tensor advantages =
      errors.to(torch::kCPU, torch::kFloat, /*non_blocking=*/false, /*copy=*/true);
  const torch::Tensor goes_on = transitions.goes_on().to(torch::kCPU);
  auto sums = advantages.accessor<float, 1>();
  const auto links = goes_on.accessor<float, 1>();
  for (std::int64_t i = advantages.size(0) - 1 - stride; i >= 0; --i) {
    sums[i] += static_cast<float>(decay) * links[i] * sums[i + stride];
  }
  return advantages.to(errors.device());
}

}  // namespace tune::rl
