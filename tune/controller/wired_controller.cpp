#include "tune/controller/wired_controller.hpp"

#include <algorithm>
#include <utility>

namespace tune {
namespace {

std::vector<Observer*> joined(std::vector<Observer*> first, const std::vector<Observer*>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

PoolSettings pool_settings(const Experiment& experiment, const Capacity& capacity,
                           const std::filesystem::path& dir) {
  return {.launch = {.command = experiment.trainable.command,
                     .working_dir = experiment.base_dir,
                     .environment = {}},
          .trainable = experiment.trainable.name,
          .capacity = capacity,
          .max_trials = experiment.max_concurrent_trials,
          .reuse = experiment.reuse_actors,
          .isolates_attempts = experiment.trainable.script.has_value(),
          .exit_grace_s = std::min(experiment.shutdown_grace_s, experiment.iteration_timeout_s),
          .dir = dir};
}

WiredController::WiredController(const Experiment& experiment, const ExperimentDir& dir,
                                 const Capacity& capacity, World world,
                                 const std::vector<Observer*>& observers,
                                 TuneController::Callbacks callbacks)
    : policy_(experiment.checkpoint, experiment.problem.objective),
      driver_(experiment, world.driver),
      store_(world.disk, world.loop, dir, experiment.problem.objective,
             joined({experiment.searcher.get(), experiment.scheduler.get(), &policy_, &driver_},
                    observers)),
      pool_(world.launcher, world.loop, world.disk,
            pool_settings(experiment, capacity, dir.root())),
      controller_(experiment, policy_, driver_, store_, pool_, world.loop, std::move(callbacks)) {}

}  // namespace tune
