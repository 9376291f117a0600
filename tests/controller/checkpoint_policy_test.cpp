#include "tune/controller/checkpoint_policy.hpp"

#include <doctest/doctest.h>

#include "tests/experiments.hpp"

using namespace tune;
using enum CheckpointPolicy::Occasion;

namespace {

// The steps at which one trial is saved, if each step and each save take so long.
std::vector<int> saved_steps(const std::string& settings, int steps, double step_s, double save_s,
                             int slope) {
  const Experiment experiment = test::experiment_with("\"checkpoint\": " + settings);
  CheckpointPolicy policy(experiment.checkpoint, experiment.problem.objective);
  test::Chronicle run(experiment, policy);
  const TrialState& trial = run.start_new();
  std::vector<int> saved;
  for (int step = 1; step <= steps; ++step) {
    run.report(trial, {{"score", slope * step}}, step * step_s);
    if (!policy.wants_save(trial, step == steps ? ending : going_on, run.state())) {
      continue;
    }
    run.save(trial);
    policy.count_saving(save_s);
    saved.push_back(step);
  }
  return saved;
}

}  // namespace

TEST_CASE("with no settings a trial is saved at its best, every minute and at its end") {
  CHECK(saved_steps("{}", 20, 10, 0.1, -1) == std::vector{1, 7, 13, 19, 20});
}

TEST_CASE("each new best result is saved, however slow that is") {
  CHECK(saved_steps("{}", 500, 0.1, 0.25, 1).size() == 500);
}

TEST_CASE("a slow save comes less often than every minute") {
  CHECK(saved_steps(R"({"keep_best": 0})", 50, 10, 10, 1) == std::vector{6, 26, 46, 50});
}

TEST_CASE("frequency and at_end are followed to the letter") {
  CHECK(saved_steps(R"({"frequency": 4, "keep_best": 0})", 10, 100, 1, 1) == std::vector{4, 8, 10});
  CHECK(saved_steps(R"({"frequency": 0, "keep_best": 0, "at_end": false})", 10, 100, 1, 1).empty());
}
