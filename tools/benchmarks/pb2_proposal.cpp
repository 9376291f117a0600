// Prints the seconds that PB2 takes to propose 4 values, from a history of ROWS intervals of 4
// members: all that the scheduler does between a barrier and its exploit.
// Usage: pb2_proposal ROWS

#include <fmt/format.h>

#include <chrono>

#include "tests/experiments.hpp"

namespace {

using namespace tune;

double seconds_to_propose(std::int64_t rows) {
  const Experiment experiment = test::experiment_with(R"("num_samples": 4, "scheduler": {
      "type": "pb2", "synch": true, "hyperparam_bounds": {"a": [0, 1], "b": [0, 1], "c": [0, 1], "d": [0, 1]}})");
  Scheduler& scheduler = *experiment.scheduler;
  scheduler.prepare({.trials = 4, .slots = 4});
  test::Chronicle chronicle(experiment, scheduler);
  const ExperimentState& state = chronicle.state();
  for (const Json& config : test::configs_of(experiment)) chronicle.start_new(Config(config));

  Random random(0);
  for (std::int64_t round = 0; round <= rows / 4; ++round) {
    for (const TrialState& trial : state.trials()) {
      const double before = round == 0 ? 0 : trial.progress.last->metrics.at("score").get<double>();
      chronicle.report(
          trial, {{"score", before + trial.config.get<double>("a") + (0.1 * random.normal())}});
    }
  }
  for (const TrialState& trial : state.trials()) {
    chronicle.save(trial);
    chronicle.record(TrialPaused{trial.id});
    scheduler.hold(trial, state);
  }
  const auto start = std::chrono::steady_clock::now();
  std::get<Compute>(scheduler.act(state, true).value()).work();
  std::ignore = std::get<Exploit>(scheduler.act(state, true).value());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: pb2_proposal ROWS");
  fmt::print("{}\n", seconds_to_propose(std::stoll(argv[1])));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
