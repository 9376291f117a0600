// Trains nothing, so that what a run costs is the engine's overhead. It reports its parameter `x`
// as "score", `steps` times, each after a sleep of `step_s`.

#include <chrono>
#include <thread>

#include "tune/worker.hpp"

namespace {

void train(tune::Trial& trial) {
  trial.config().allow_only({"x", "steps", "step_s"});
  const auto x = trial.config().get<double>("x", 0);
  const auto steps = trial.config().get<std::int64_t>("steps", 1);
  const std::chrono::duration<double> step(trial.config().get<double>("step_s", 0, 0, 3600));
  while (trial.iteration() < steps) {
    std::this_thread::sleep_for(step);
    trial.report({{"score", x}});
  }
}

}  // namespace

int main(int argc, char** argv) { return tune::serve(argc, argv, {{"noop", train}}); }
