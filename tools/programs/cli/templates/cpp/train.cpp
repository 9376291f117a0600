// Fits a line by gradient descent. Put your own training in its place.

#include <cmath>
#include <fstream>
#include <iomanip>
#include <random>

#include "tune/worker.hpp"

namespace {

void train(tune::Trial& trial) {
  const auto lr = trial.config().get<double>("lr");
  const auto batch_size = trial.config().get<int>("batch_size");
  double slope = 0;
  // Restores the slope now if the trial is resumed, and saves it when that is due.
  const auto tracked = trial.track(
      [&](const auto& dir) {
        std::ofstream file(dir / "slope.txt");
        file.exceptions(std::ios::failbit | std::ios::badbit);  // a failed save must throw
        file << std::setprecision(17) << slope;
        file.close();
      },
      [&](const auto& dir) { std::ifstream(dir / "slope.txt") >> slope; });

  while (trial.iteration() < 27) {
    std::mt19937_64 generator((trial.seed() * 100) + trial.iteration());
    std::normal_distribution normal;
    double gradient = 0;
    for (int i = 0; i < batch_size; ++i) {
      const double x = normal(generator);
      const double y = (3 * x) + (0.1 * normal(generator));
      gradient += 2 * ((slope * x) - y) * x / batch_size;
    }
    slope -= lr * gradient;
    trial.report({{"loss", std::pow(slope - 3, 2) + 0.01}});
  }
}

}  // namespace

int main(int argc, char** argv) { return tune::serve(argc, argv, {{"train", train}}); }
