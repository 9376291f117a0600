// Prints a line of JSON for each standard function and seed: the regret after each trial, and the
// seconds that the whole search took.
// Usage: search_functions SEARCHER TRIALS FIRST_SEED SEEDS

#include <chrono>
#include <iostream>

#include "tests/search/test_functions.hpp"

int main(int argc, char** argv) try {
  if (argc != 5)
    throw std::invalid_argument("usage: search_functions SEARCHER TRIALS FIRST_SEED SEEDS");
  const int first = std::stoi(argv[3]);
  for (const auto& function : tune::test::standard_functions()) {
    for (int seed = first; seed < first + std::stoi(argv[4]); ++seed) {
      const auto start = std::chrono::steady_clock::now();
      const auto regrets = tune::test::regrets(function, argv[1], std::stoi(argv[2]), seed);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      std::cout << tune::Json{{"function", function.name},
                              {"regrets", regrets},
                              {"seconds", taken.count()}}
                << '\n';
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
