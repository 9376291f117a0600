#pragma once

#include <memory>
#include <vector>

#include "tests/simulation/auditor.hpp"
#include "tests/simulation/scenario.hpp"
#include "tests/simulation/simulated_loop.hpp"
#include "tune/execution/pool/launcher.hpp"

namespace tune::simulation {

/// Workers that speak the real protocol, and now and then fail to start, die, hang, flood or speak
/// nonsense.
class SimulatedWorkers final : public Launcher {
 public:
  struct Setting {
    const Scenario& scenario;
    const Experiment& experiment;
    SimulatedLoop& loop;
    SimulatedDisk& disk;
    Auditor& auditor;
    double fault_rate;
  };

  SimulatedWorkers(Setting setting, Random random) : setting_(setting), random_(random) {}

  std::unique_ptr<Process> launch(const Launch& launch, ProcessEvents events) override;

  /// Ends every process there.
  void lose_node(std::size_t node);

  /// Checks that the living processes fit their machines.
  void check_load();

 private:
  class Worker;
  class Handle;

  Setting setting_;
  Random random_;
  std::vector<std::shared_ptr<Worker>> workers_;
};

}  // namespace tune::simulation
