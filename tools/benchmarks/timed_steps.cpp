// A trainable that computes for 10 ms a step, and reports how long each really took.

#include <chrono>

#include "tune/worker.hpp"

namespace {

void train(tune::Trial& trial) {
  using Clock = std::chrono::steady_clock;
  while (trial.iteration() < trial.config().get<int>("steps")) {
    const auto start = Clock::now();
    std::chrono::duration<double> taken{};
    while (taken < std::chrono::milliseconds(10)) taken = Clock::now() - start;
    trial.report({{"score", 0}, {"inside_s", taken.count()}});
  }
}

}  // namespace

int main(int argc, char** argv) { return tune::serve(argc, argv, {{"timed_steps", train}}); }
