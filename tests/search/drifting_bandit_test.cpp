#include "search/drifting_bandit.hpp"

#include <doctest/doctest.h>

#include <cmath>

using namespace tune;

namespace {

// Four arms a round, of one number and one choice among three.
DriftingBandit pulled(int rounds, const auto& reward) {
  DriftingBandit bandit{.options = {0, 3}, .time = static_cast<double>(rounds)};
  Random random(0);
  for (int pull = 0; pull < 4 * rounds; ++pull) {
    const DriftingBandit::Arm arm{random.uniform(), static_cast<double>(random.below(3))};
    const double time = std::floor(pull / 4.0);
    bandit.rounds.push_back({.arm = arm, .time = time, .reward = reward(arm, time)});
  }
  return bandit;
}

}  // namespace

TEST_CASE("a proposal follows the best number as it moves, however the rewards shrink") {
  const auto reward = [](const auto& arm, double time) {
    return std::exp(-time / 4) * (1 - std::abs(arm[0] - (time < 25 ? 0.2 : 0.8)));
  };
  CHECK(std::abs(pulled(25, reward).propose(Random(1))[0] - 0.2) < 0.15);
  CHECK(std::abs(pulled(50, reward).propose(Random(1))[0] - 0.8) < 0.15);
}

TEST_CASE("the option that pays now is drawn most, and one that diverges least") {
  DriftingBandit bandit = pulled(60, [](const auto& arm, double time) {
    return arm[1] == 1 ? std::nan("") : static_cast<double>(arm[1] == (time < 35 ? 0 : 2));
  });
  for (auto& round : bandit.rounds) round.arm.erase(round.arm.begin());
  bandit.options = {3};
  std::vector<int> counts(3);
  for (std::uint64_t seed = 0; seed < 50; ++seed)
    ++counts.at(static_cast<std::size_t>(bandit.propose(Random(seed))[0]));
  CHECK(counts[2] > 40);
  CHECK(counts[1] == 0);
}

TEST_CASE("an arm that is pending is not proposed again") {
  DriftingBandit bandit = pulled(1, [](const auto& /*arm*/, double /*time*/) { return 0.0; });
  const auto first = bandit.propose(Random(1));
  bandit.pending = {first};
  CHECK(std::abs(bandit.propose(Random(1))[0] - first[0]) > 0.1);
}
