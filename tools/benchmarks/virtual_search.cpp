// Runs the real controller in virtual time. Usage: virtual_search CONFIG [--unsaved]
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

void search(const Experiment& experiment, bool can_save) {
  SimulatedLoop loop{Random(0)};
  SimulatedDisk disk{Random(0)};
  const Scheduler::Traits& traits = experiment.problem.scheduler;
  const bool is_saved = can_save && (traits.needs_checkpoints || traits.prefers_checkpoints);
  VirtualWorkers workers(
      loop,
      {.losses = ask_for_losses, .step_s = [] { return 1; }, .disk = is_saved ? &disk : nullptr});
  const ExperimentDir dir("/virtual");
  disk.write(dir.journal(), "");
  ResultOrder order;
  bool is_done = false;
  WiredController wired(experiment, dir, {{.cpu = 1000 * whole_share}},
                        {.loop = loop, .launcher = workers, .disk = disk}, {&order},
                        {.warn = [](const std::string& /*warning*/) {},
                         .on_tick = [] {},
                         .on_done =
                             [&](const Outcome& outcome) {
                               if (outcome.ending == Ending::failed) throw Error(outcome.error);
                               is_done = true;
                             }});
  wired.controller().start(false);
  while (!is_done) loop.step();
  std::cout << order.results << '\n';
}

}  // namespace
}  // namespace tune::simulation

int main(int argc, char** argv) try {
  using namespace tune::simulation;
  if (argc < 2) throw std::invalid_argument("usage: virtual_search CONFIG [--unsaved]");
  search(virtual_experiment(tune::parse_json(argv[1])), argc == 2);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
