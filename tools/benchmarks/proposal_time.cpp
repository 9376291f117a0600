// Prints the mean milliseconds of a proposal for 5 reals, after so many random trials.
// Usage: proposal_time SEARCHER SCHEDULER TRIALS

#include <fmt/format.h>

#include <chrono>
#include <iostream>
#include <numeric>

#include "tests/experiments.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/suggest_now.hpp"

int main(int argc, char** argv) try {
  using namespace tune;
  if (argc != 4) throw std::invalid_argument("usage: proposal_time SEARCHER SCHEDULER TRIALS");
  const Json space{{"x", Json::array_t(5, {{"uniform", {0, 1}}})}};
  const Experiment experiment = test::experiment_with(fmt::format(
      R"("search": "{}", "scheduler": "{}", "param_space": {})", argv[1], argv[2], to_text(space)));
  test::Chronicle chronicle(experiment, *experiment.searcher);
  const EndReason most_end =
      experiment.problem.scheduler.stops_early ? EndReason::scheduler : EndReason::finished;
  const auto run = [&](const Config& config) {
    double score = 0;
    for (const double x : config.get<std::vector<double>>("x")) score -= (x - 0.3) * (x - 0.3);
    const TrialState& trial = chronicle.start_new(config);
    chronicle.report(trial, {{"score", score}});
    chronicle.record(TrialEnded{.trial = trial.id,
                                .reason = trial.id.value % 8 > 0 ? most_end : EndReason::finished});
  };
  for (std::uint64_t trial = 0; trial < std::stoul(argv[3]); ++trial)
    run(Config(experiment.problem.space.sample(0, Random(trial))));

  // Enough of them for one fit of the kernel.
  std::vector<double> times(std::stoul(argv[3]) > 100 ? 100 : 10);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    const Config config = suggest_now(*experiment.searcher, chronicle.state()).value();
    time =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    run(config);
  }
  std::cout << std::reduce(times.begin(), times.end()) / static_cast<double>(times.size()) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
