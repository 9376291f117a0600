#include "tune/core/pareto.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "search/non_dominated_boxes.hpp"
#include "tests/experiments.hpp"
#include "tune/controller/leaderboard.hpp"
#include "tune/core/ranking.hpp"

namespace tune::test {
namespace {

Rating pair(double first, double second, double violation = 0) {
  return {.scores = {first, second}, .objectives = 2, .violation = violation};
}

constexpr const char* two = R"("metric": ["a", "b"], "mode": ["max", "min"])";

TEST_CASE("merits put feasible results first, then fronts, then the spread along each") {
  const std::vector<Rating> ratings{pair(9, 9, 2),  pair(1, 1),    pair(5, 0),
                                    pair(4.9, 0.1), pair(0, 5),    pair(3, 3),
                                    Rating(),       pair(8, 8, 1), pair(3, 3)};
  CHECK(merits_of(ratings) == std::vector<double>{-5, -3, 0, -2, 0, -1, -HUGE_VAL, -4, -1});
}

TEST_CASE("with three objectives, the best in each is an end of the front") {
  std::vector<Rating> ratings;
  for (const Rating::Scores& each :
       std::vector<Rating::Scores>{{10, 5, 5}, {0, 9, 6}, {0.1, 6, 9}, {7, 10, 4}, {7, 4, 10}})
    ratings.push_back({.scores = each, .objectives = 3});
  CHECK(spread_out(front_of(ratings), ratings, 3) == std::vector<std::size_t>{0, 3, 4});
  CHECK(std::ranges::count(merits_of(ratings), 0) == 3);
}

TEST_CASE("an objective's unit does not change the merits") {
  Random random(3);
  std::vector<Rating> small;
  std::vector<Rating> large;
  for (int i = 0; i < 200; ++i) {
    const Rating& each = small.emplace_back(pair(random.uniform(), random.uniform()));
    large.push_back(pair(each.scores[0], each.scores[1] * 1024));
  }
  CHECK(merits_of(small) == merits_of(large));
}

TEST_CASE("a ranking follows its changes as if it were sorted anew") {
  Random random(1);
  Ranking ranking;
  std::map<TrialId, Rating> all;
  for (int step = 0; step < 2000; ++step) {
    const TrialId trial{static_cast<std::int64_t>(random.below(6))};
    if (random.below(3) == 0) {
      all.erase(trial);
      ranking.erase(trial);
    } else {
      all[trial] = {.scores = {random.uniform()}, .violation = random.below(5) == 0 ? 1.0 : 0.0};
      ranking.set(trial, all[trial]);
    }
    if (random.below(2) == 0) continue;
    std::vector<Rating> ratings;
    ratings.reserve(all.size());
    for (const auto& [id, rating] : all) ratings.push_back(rating);
    Ranking::Order expected;
    for (auto each = all.begin(); const double merit : merits_of(ratings))
      expected.emplace(-merit, (each++)->first);
    REQUIRE(ranking.order() == expected);
  }
}

TEST_CASE("the gain that is expected of a certain point is the hypervolume that it adds") {
  Random random(2);
  for (std::size_t objectives = 1; objectives <= most_objectives; ++objectives) {
    const auto draw = [&] {
      Rating::Scores point{};
      for (std::size_t k = 0; k < objectives; ++k)
        point.at(k) = std::round(8 * random.uniform()) - 1;
      return point;
    };
    for (int round = 0; round < 100; ++round) {
      std::vector<Rating::Scores> front(random.below(10));
      std::ranges::generate(front, draw);
      const Rating::Scores point = draw();
      const double gain =
          NonDominatedBoxes(front, {}, objectives).expected_gain([&](auto k, double bound) {
            return std::max(point.at(k) - bound, 0.0);
          });
      REQUIRE(gain == doctest::Approx(added_hypervolume(point, front, {}, objectives)));
    }
  }
}

TEST_CASE("a leaderboard keeps the ends and the middle of a front that is too long") {
  Leaderboard board(3);
  const auto name = [](std::int64_t trial) { return CheckpointName{.trial = {trial}}; };
  for (std::int64_t i = 0; i <= 10; ++i)
    board.add(name(i), pair(static_cast<double>(i), static_cast<double>(10 - i)), false);
  for (std::int64_t i = 0; i <= 10; ++i) CHECK(board.keeps(name(i)) == (i % 5 == 0));
  CHECK_FALSE(board.admits(name(11), pair(1.5, 8.5)));
  CHECK(board.admits(name(11), pair(11, 0)));
  CHECK(board.add(name(11), pair(10, 10), false) == std::vector{name(0), name(5), name(10)});
}

TEST_CASE("patience counts the results that improve no objective") {
  const Experiment experiment =
      experiment_with(std::string(two) + R"(, "constraints": {"c": {"below": 1}})");
  Observer nobody;
  Chronicle run(experiment, nobody);
  const TrialState& trial = run.start_new();
  const auto stalled_after = [&](double a, double b, double c) {
    run.report(trial, {{"a", a}, {"b", b}, {"c", c}});
    return trial.progress.stalled;
  };
  CHECK(stalled_after(9, 1, 3) == 0);
  CHECK(stalled_after(5, 5, 1) == 0);
  CHECK(stalled_after(4, 3, 0) == 0);
  CHECK(stalled_after(4.5, 4, 0) == 1);
  CHECK(stalled_after(9, 0, 2) == 2);
  CHECK(stalled_after(6, 9, 0) == 0);
  CHECK(run.state().contenders(trial).size() == 4);
}

TEST_CASE("a trial's front keeps its results that are ahead of a restart, and stays bounded") {
  const Experiment experiment = experiment_with(two);
  Observer nobody;
  Chronicle run(experiment, nobody);
  const TrialState& trial = run.start_new();
  for (int i = 1; i <= 20; ++i) run.report(trial, {{"a", i}, {"b", i}});
  run.restart(trial);
  run.report(trial, {{"a", 0}, {"b", 5}});
  CHECK(run.state().contenders(trial).size() == 19);
  for (int i = 2; i <= 2000; ++i) run.report(trial, {{"a", i}, {"b", i}});
  const auto results = run.state().contenders(trial);
  CHECK(results.size() <= Progress::longest_front);
  for (const std::int64_t end : {2, 2000})
    CHECK(std::ranges::count(results, end, &Result::iteration) == 1);
}

}  // namespace
}  // namespace tune::test
