#include "tune/rerun/race.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "tune/core/random.hpp"

namespace tune {
namespace {

std::vector<std::size_t> order_of(const Race& race) {
  std::vector<std::size_t> order;
  order.reserve(race.standings.size());
  for (const Standing& each : race.standings) order.push_back(each.finalist);
  return order;
}

TEST_CASE("a race gives each finalist's mean and standard error") {
  const Race outcome = race({{1, 2, 3}, {4, 6, 8}}, 3);
  CHECK(order_of(outcome) == std::vector<std::size_t>{1, 0});
  CHECK(outcome.standings[0].mean == 6);
  CHECK(outcome.standings[0].standard_error.value() == doctest::Approx(2 / std::sqrt(3)));
}

TEST_CASE("a lead is decided by the paired t-test") {
  // scipy.stats.ttest_rel gives p = 0.028 for the first, and 0.032 for the second.
  CHECK(race({{10, 20, 30, 40}, {10.8, 21, 32, 42.4}}, 4).is_decided());
  CHECK_FALSE(race({{10, 20, 30, 40}, {10.7, 21, 32, 42.4}}, 4).is_decided());
}

TEST_CASE("a clear loser is dropped, and its later runs do not count") {
  const Race outcome = race({{0, 0.1, 99}, {10, 10.2, 10.1, 10}, {10.1, 10, 10.2, 10.3}}, 4);
  CHECK(order_of(outcome) == std::vector<std::size_t>{2, 1, 0});
  CHECK(outcome.is_complete);
  CHECK(outcome.standings[2].is_dropped);
  CHECK(outcome.standings[2].scores.size() == 2);
  CHECK(outcome.rivals == std::vector<std::size_t>{1});
}

TEST_CASE("nothing is decided before the last seed, by one seed, or without a rival") {
  CHECK_FALSE(race({{9, 9.1, 9}, {0, 0.1}}, 3).is_decided());
  CHECK_FALSE(race({{9}, {0}}, 1).is_decided());
  CHECK_FALSE(race({{9, 9.1, 9}}, 3).is_decided());
}

TEST_CASE("a finalist that diverges does not win by its other runs") {
  const Race outcome = race({{9, NAN, 9.1, 9}, {1, 1.1, 1, 1.2}}, 4);
  CHECK(order_of(outcome) == std::vector<std::size_t>{1, 0});
  CHECK_FALSE(outcome.is_decided());
  CHECK(race({{NAN, NAN, NAN}, {1, 2, 3}}, 3).is_decided());
  CHECK_FALSE(race({{NAN}, {NAN}}, 1).has_winner());
}

TEST_CASE("one failed run does not cost a finalist its lead, but two do") {
  const Race outcome = race({{9, std::nullopt, 9.1, 9}, {1, 1.1, 1, 1.2}}, 4);
  CHECK(order_of(outcome) == std::vector<std::size_t>{0, 1});
  CHECK(outcome.is_decided());
  CHECK(order_of(race({{9, std::nullopt, std::nullopt}, {1, 1.1, 1}}, 3)).front() == 1);
}

TEST_CASE("scores that do not depend on the seed decide nothing") {
  CHECK_FALSE(race({{9, 9, 9}, {1, 1, 1}}, 3).is_decided());
  CHECK(race({{9, 9, 9}, {1, 1.1, 1}}, 3).is_decided());
}

TEST_CASE("among equal finalists, under 5% of races are decided") {
  Random random(0);
  const std::vector<std::function<double()>> noises{
      [&] { return random.normal(); },
      [&] { return random.uniform(); },
      [&] { return std::round(2 * random.normal()); },
      [&] { return random.below(2); },
      [&] { return std::exp(2 * random.normal()); },
      [&] { return random.below(3) == 0 ? NAN : random.normal(); }};
  constexpr int races = 3000;
  for (const auto& noise : noises) {
    for (const std::size_t finalists : {2, 3, 5}) {
      for (const std::int64_t seeds : {2, 3, 5, 8}) {
        int decided = 0;
        for (int count = 0; count < races; ++count) {
          std::vector<Scores> scores(finalists, Scores(seeds));
          for (Scores& each : scores) std::ranges::generate(each, noise);
          decided += race(scores, seeds).is_decided() ? 1 : 0;
        }
        INFO("noise ", &noise - noises.data(), ", ", finalists, " finalists, ", seeds, " seeds");
        CHECK(decided < 0.05 * races);
      }
    }
  }
}

}  // namespace
}  // namespace tune
