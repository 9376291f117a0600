#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "schedulers/cutoff.hpp"
#include "tests/experiments.hpp"

using namespace tune;

namespace {

class Race {
 public:
  explicit Race(const std::string& scheduler)
      : experiment_(test::experiment_with("\"scheduler\": " + scheduler)),
        run_(experiment_, *experiment_.scheduler) {}

  // Each returns the iteration at which the trial is stopped, or 0.
  std::int64_t enter(const std::vector<Json>& scores, int t_per_step = 1) {
    return go_on(run_.start_new().id, scores, t_per_step);
  }

  std::int64_t restart(TrialId trial, const std::vector<Json>& scores) {
    run_.restart(run_.state().trial(trial));
    return go_on(trial, scores, 1);
  }

 private:
  std::int64_t go_on(TrialId id, const std::vector<Json>& scores, int t_per_step) {
    const TrialState& trial = run_.state().trial(id);
    for (const Json& score : scores) {
      run_.report(trial, {{"score", score}, {"t", (trial.iteration() + 1) * t_per_step}});
      if (experiment_.end_reason(trial)) return trial.iteration();
      const Decision decision = experiment_.scheduler->decide(trial, run_.state());
      if (std::holds_alternative<Stop>(decision)) return trial.iteration();
    }
    return 0;
  }

  Experiment experiment_;
  test::Chronicle run_;
};

constexpr const char* halving = R"({"type": "asha", "max_t": 4, "reduction_factor": 2})";

}  // namespace

TEST_CASE("ASHA stops a trial that is strictly below the cutoff, and any trial at max_t") {
  Race race(halving);
  CHECK(race.enter({5, 5, 5, 5, 5}) == 4);
  CHECK(race.enter({4}) == 1);
  CHECK(race.enter({4.5, 4.9}) == 2);
  CHECK(race.enter({4.4}) == 1);
}

TEST_CASE("without max_t, ASHA has rungs without end and cuts no trial short") {
  Race race(R"({"type": "asha"})");
  std::vector<Json> scores(1100, 5);
  CHECK(race.enter(scores) == 0);
  scores[1023] = 4;
  CHECK(race.enter(scores) == 1024);
}

TEST_CASE("a score that is not finite passes no rung, not even an empty one, and ranks last") {
  Race race(halving);
  CHECK(race.enter({"NaN"}) == 1);
  CHECK(race.enter({-1e300}) == 0);
  CHECK(race.enter({1, "NaN"}) == 2);
  CHECK(race.enter({"Infinity"}) == 1);
  CHECK(race.enter({"-Infinity"}) == 1);
}

TEST_CASE("a result without the metric is skipped, and the next one stands for the rung") {
  Race race(R"({"type": "asha", "max_t": 9, "reduction_factor": 4})");
  CHECK(race.enter({nullptr, 5, nullptr}) == 0);
  CHECK(race.enter({nullptr, 1}) == 2);
  CHECK(race.enter({nullptr, nullptr, 1}) == 0);  // no other trial has a score for that time
}

TEST_CASE("trials that report at different steps are compared at the rung's own time") {
  const auto curve = [](double slope, int t_per_step) {
    std::vector<Json> scores;
    for (int t = t_per_step; t < 200; t += t_per_step) scores.emplace_back(slope * t);
    return scores;
  };
  Race race(R"({"type": "asha", "time_attr": "t", "grace_period": 100, "reduction_factor": 2})");
  // These arrive with 180, 110 and 162, and had 100, 110 and 90 at the rung.
  CHECK(race.enter(curve(1, 90), 90) == 0);
  CHECK(race.enter(curve(1.1, 10), 10) == 0);
  CHECK(race.enter(curve(0.9, 90), 90) == 2);
}

TEST_CASE("a result counts once, at the highest rung that it has reached") {
  Race race(R"({"type": "asha", "time_attr": "t", "max_t": 27, "reduction_factor": 3})");
  CHECK(race.enter({5, 50, 500}, 5) == 0);
  CHECK(race.enter({4}, 5) == 1);
  CHECK(race.enter({6, 40}, 5) == 2);
  CHECK(race.enter({6, 60, 0}, 5) == 0);
  CHECK(race.enter({0}, 1) == 0);  // nobody has been recorded at the first rung
}

TEST_CASE("a repeated result replaces the old one, and is not judged again") {
  Race race(halving);
  CHECK(race.enter({1, 1}) == 0);
  CHECK(race.enter({9}) == 0);
  CHECK(race.restart({0}, {3}) == 0);
  // The median of 3 and 9. With the 1 still there it would be 3 or 5.
  CHECK(race.enter({5.9}) == 1);
}

TEST_CASE("a trial that was let go on from its last result is not stopped there on its retry") {
  for (const char* scheduler : {halving, R"({"type": "median", "min_samples_required": 1})"}) {
    Race race(scheduler);
    CHECK(race.enter({1}) == 0);
    CHECK(race.enter({9, 9}) == 0);
    CHECK(race.restart({0}, {1, 1}) == 2);
  }
}

TEST_CASE("median stopping sets a trial's best against the others' running means") {
  Race race(R"({"type": "median", "grace_period": 2, "min_samples_required": 2})");
  CHECK(race.enter({100, 2, 6}) == 0);
  CHECK(race.enter({100, 4, 8}) == 0);
  CHECK(race.enter({0, 3, 4.9}) == 3);
  CHECK(race.enter({0, 2.9}) == 2);
  CHECK(race.enter({"NaN", "NaN"}) == 2);
  CHECK(race.enter({100, 0, 0}) == 0);
  CHECK(race.enter({0, nullptr, 9, 0}) == 0);
}

TEST_CASE("on a clock, median stopping waits a minute by default") {
  const auto grace_period = [](const std::string& time_attr) {
    return test::experiment_with(R"("scheduler": {"type": "median", "time_attr": ")" + time_attr +
                                 "\"}")
        .resolved.at("scheduler")
        .at("grace_period");
  };
  CHECK(grace_period("time_total_s") == 60);
  CHECK(grace_period("epoch") == 1);
}

TEST_CASE("after 20,000 trials median stopping still looks at only the latest 256") {
  Race race(R"({"type": "median"})");
  for (int trial = 0; trial < 20'000; ++trial) race.enter({9});
  for (int trial = 0; trial < 127; ++trial) race.enter({1});
  CHECK(race.enter({2}) == 1);
  CHECK(race.enter({2}) == 1);
  CHECK(race.enter({2}) == 0);
}

TEST_CASE("the running cutoff is the interpolated quantile, whatever comes and goes") {
  Random random(1);
  for (const double factor : {1.5, 2.0, 3.0, 4.0}) {
    RunningCutoff running(factor);
    std::vector<double> values;
    for (int step = 0; step < 500; ++step) {
      if (values.size() > 1 && random.below(3) == 0) {
        const auto gone = values.begin() + static_cast<long>(random.below(values.size()));
        running.erase(*gone);
        values.erase(gone);
      } else {
        running.insert(values.emplace_back(random.below(20)));
      }
      std::ranges::sort(values);
      const double at = static_cast<double>(values.size() - 1) * (1 - (1 / factor));
      const double below = values[static_cast<std::size_t>(std::floor(at))];
      const double above = values[static_cast<std::size_t>(std::ceil(at))];
      REQUIRE(running.cutoff() ==
              doctest::Approx(below + ((above - below) * (at - std::floor(at)))));
    }
  }
}
