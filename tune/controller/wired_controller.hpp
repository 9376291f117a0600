#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tune/controller/tune_controller.hpp"

namespace tune {

/// Time, processes and files: this machine's, or a simulation's.
struct World {
  Loop& loop;
  Launcher& launcher;
  Disk& disk;
  /// For a config that has "driver".
  DriverLink* driver = nullptr;
};

PoolSettings pool_settings(const Experiment& experiment, const Capacity& capacity,
                           const std::filesystem::path& dir = {});

/// A controller with its store and pool, wired together.
class WiredController {
 public:
  /// The directory must hold a journal. `observers` hear the facts besides the experiment's own.
  WiredController(const Experiment& experiment, const ExperimentDir& dir, const Capacity& capacity,
                  World world, const std::vector<Observer*>& observers,
                  TuneController::Callbacks callbacks);

  [[nodiscard]] TuneController& controller() { return controller_; }
  [[nodiscard]] Store& store() { return store_; }

 private:
  CheckpointPolicy policy_;
  DriverCalls driver_;
  Store store_;
  Pool pool_;
  TuneController controller_;
};

}  // namespace tune
