#pragma once

#include <cstddef>
#include <vector>

#include "tune/core/random.hpp"

namespace tune {

/// A bandit whose best arm moves with time, as PB2 poses it. An arm has a coordinate for each
/// parameter: a place from 0 to 1, or the index of one of its options.
struct DriftingBandit {
  using Arm = std::vector<double>;

  struct Round {
    Arm arm;
    /// In rounds.
    double time = 0;
    /// What else the reward depends on. It is finite.
    double context = 0;
    /// Higher is better. One that is not finite counts as the worst.
    double reward = 0;
  };

  /// Bounds the cost of a proposal; older rounds say little about now.
  static constexpr std::size_t most_rounds = 300;

  /// The number of options of each coordinate, and 0 where it is continuous.
  std::vector<std::size_t> options;
  /// Oldest first.
  std::vector<Round> rounds;
  /// The arms that others are pulling now. They are taken as explored.
  std::vector<Arm> pending;
  double time = 0;
  double context = 0;

  /// The arm to pull at `time` in `context`: options by Thompson sampling, and then the rest by the
  /// upper confidence bound of a time-varying Gaussian process.
  [[nodiscard]] Arm propose(Random random) const;
};

}  // namespace tune
