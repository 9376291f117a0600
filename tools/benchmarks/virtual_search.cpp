// Runs the real controller in virtual time, until so many steps are trained.
// Usage: virtual_search CONFIG STEPS
//
// It prints each trial's config, and reads that trial's losses as a list. Its last line lists the
// trial and the step of each result.

#include <iostream>

#include "tests/simulation/simulated_disk.hpp"
#include "tests/simulation/simulated_loop.hpp"
#include "tools/benchmarks/virtual_workers.hpp"
#include "tune/controller/wired_controller.hpp"
#include "tune/core/json_text.hpp"

namespace tune::simulation {
namespace {

struct ResultOrder final : Observer {
  void on_result_reported(const ResultReported& fact, const ExperimentState& /*state*/) override {
    results.push_back({fact.trial.value, fact.result.iteration - 1});
  }

  Json results = Json::array();
};

Json ask_for_losses(const Config& config) {
  std::cout << config.json() << '\n' << std::flush;
  std::string line;
  std::getline(std::cin, line);
  return parse_json(line);
}

void search(const Experiment& experiment, std::size_t steps) {
  SimulatedLoop loop{Random(0)};
  SimulatedDisk disk{Random(0)};
  VirtualWorkers workers(
      loop, {.losses = ask_for_losses,
             .step_s = [] { return 1; },
             .disk = experiment.problem.scheduler.needs_checkpoints ? &disk : nullptr});
  const ExperimentDir dir("/virtual");
  disk.write(dir.journal(), "");
  ResultOrder order;
  WiredController wired(experiment, dir, {{.cpu = 1000 * whole_share}},
                        {.loop = loop, .launcher = workers, .disk = disk}, {&order},
                        {.warn = [](const std::string& warning) { throw Error(warning); },
                         .on_tick = [] {},
                         .on_done = [](const Outcome& outcome) { throw Error(outcome.error); }});
  wired.controller().start(false);
  while (order.results.size() < steps) loop.step();
  std::cout << order.results << '\n';
}

}  // namespace
}  // namespace tune::simulation

int main(int argc, char** argv) try {
  using namespace tune::simulation;
  if (argc != 3) throw std::invalid_argument("usage: virtual_search CONFIG STEPS");
  search(virtual_experiment(tune::parse_json(argv[1])), std::stoul(argv[2]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
