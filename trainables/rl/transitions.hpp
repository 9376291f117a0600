#pragma once

#include <torch/types.h>

#include <cstdint>
#include <utility>

namespace tune::rl {

/// How many numbers an observation has, and an action.
struct Sizes {
  static constexpr std::int64_t scalars = 3;

  std::int64_t observation = 0;
  std::int64_t action = 0;

  /// Of a transition: the observation, the action, the next observation, and the three scalars of
  /// Transitions.
  [[nodiscard]] std::int64_t row() const { return (2 * observation) + action + scalars; }
};

/// Steps of experience as one tensor of floats, so that they move and are sampled in one piece. It
/// is made from [lanes, steps, row], and each part has the shape [lanes, size, steps].
class Transitions {
 public:
  Transitions(const torch::Tensor& rows, Sizes sizes) : columns_(rows.mT()), sizes_(sizes) {}

  [[nodiscard]] torch::Tensor observations() const {
    return columns_.narrow(1, 0, sizes_.observation);
  }
  [[nodiscard]] torch::Tensor actions() const {
    return columns_.narrow(1, sizes_.observation, sizes_.action);
  }
  /// At an episode's end it is that episode's last, not the next one's first.
  [[nodiscard]] torch::Tensor next_observations() const {
    return columns_.narrow(1, sizes_.observation + sizes_.action, sizes_.observation);
  }
  /// The observations and the next ones: [lanes, size, 2, steps].
  [[nodiscard]] torch::Tensor both_observations() const {
    return columns_.unfold(1, sizes_.observation, sizes_.observation + sizes_.action)
        .narrow(1, 0, 2)
        .permute({0, 3, 1, 2});
  }
  [[nodiscard]] torch::Tensor rewards() const { return columns_.narrow(1, -3, 1); }
  /// 0 where the episode terminated, and otherwise 1: a truncated one's next state has a value.
  [[nodiscard]] torch::Tensor has_future() const { return columns_.narrow(1, -2, 1); }
  /// 0 where the episode ended in either way, and otherwise 1.
  [[nodiscard]] torch::Tensor goes_on() const { return columns_.narrow(1, -1, 1); }

  /// The reward, and the discounted value of the next state. `gamma` has a number for each lane.
  [[nodiscard]] torch::Tensor bootstrap(const torch::Tensor& next_values,
                                        const torch::Tensor& gamma) const {
    return torch::addcmul(rewards(), next_values * gamma, has_future());
  }

 private:
  torch::Tensor columns_;
  Sizes sizes_;
};

/// Generalised advantage estimates (Schulman et al. 2016) from one-step `errors`, of which every
/// `stride`th along the last dimension is of the same environment. `links` weighs each next
/// estimate.
inline torch::Tensor estimate_advantages(const torch::Tensor& errors, torch::Tensor links,
                                         std::int64_t stride) {
  // Each round doubles the steps that a sum covers, so 500 steps take 9 rounds.
  torch::Tensor sums = errors.clone();
  for (std::int64_t shift = stride; shift < sums.size(-1); shift *= 2) {
    const std::int64_t count = sums.size(-1) - shift;
    sums.narrow(-1, 0, count).add_(links.narrow(-1, 0, count) * sums.narrow(-1, shift, count));
    if (count > shift)
      links = links.narrow(-1, 0, count - shift) * links.narrow(-1, shift, count - shift);
  }
  return sums;
}

}  // namespace tune::rl
