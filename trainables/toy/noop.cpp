// Trains nothing, so that what a run costs is the engine's overhead. It reports its parameter `x`
// as "score", `steps` times.

#include "tune/worker.hpp"

namespace {

void train(tune::Trial& trial) {
  trial.config().allow_only({"x", "steps"});
  const auto x = trial.config().get<double>("x", 0);
  const auto steps = trial.config().get<std::int64_t>("steps", 1);
  tune::detail::mark_endless(trial);
  while (trial.iteration() < steps) trial.report({{"score", x}});
}

}  // namespace

int main(int argc, char** argv) { return tune::serve(argc, argv, {{"noop", train}}); }
