#include "tune/views/report/importance.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "tune/core/random.hpp"

using namespace tune;

namespace {

// Four reals from 0 to 1, and one of three categories.
std::vector<double> importances_for(int trials, const auto& score_of) {
  Random random(1);
  std::vector<Feature> features(5);
  features.back().is_category = true;
  std::vector<double> scores;
  for (int trial = 0; trial < trials; ++trial) {
    const std::vector x{random.uniform(), random.uniform(), random.uniform(), random.uniform(),
                        static_cast<double>(random.below(3))};
    for (std::size_t i = 0; i < x.size(); ++i) features[i].values.push_back(x[i]);
    scores.push_back(score_of(x));
  }
  return importances(features, scores);
}

}  // namespace

TEST_CASE("importance ranks a known function's parameters, and gives next to none to an idle one") {
  const auto found = importances_for(300, [](const std::vector<double>& x) {
    return (-16 * std::pow(x[0] - 0.5, 2)) + x[1] + (x[4] == 1 ? 1.3 : 0);
  });
  CHECK(found[0] > found[4]);
  CHECK(found[4] > found[1]);
  CHECK(found[1] > 3 * std::max(found[2], found[3]));
}

TEST_CASE("importance sees parameters that matter only together, and survives a diverged trial") {
  const auto found = importances_for(300, [](const std::vector<double>& x) {
    return x[3] > 0.99 ? -HUGE_VAL : (x[0] - 0.5) * (x[1] - 0.5);
  });
  CHECK(std::min(found[0], found[1]) > 0.3);
  CHECK(std::max({found[2], found[3], found[4]}) < 0.03);
}

TEST_CASE("equal scores make nothing important") {
  CHECK(importances_for(20, [](const auto&) { return 1.0; }) == std::vector<double>(5));
}
