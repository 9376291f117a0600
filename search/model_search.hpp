#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "search/encoding.hpp"
#include "tune/config/registry.hpp"

namespace tune {

/// What is known when a config is wanted.
struct Evidence {
  struct Outcome {
    Encoding::Point point;
    /// The trial's score, signed so that higher is better. Minus infinity if it failed or had none.
    double score = 0;
    std::int64_t iterations = 0;
  };

  /// Best first. Of many, it holds the best and the latest.
  std::vector<Outcome> outcomes;
  /// How many there are in all.
  std::size_t count = 0;
  /// The trials that are still running or waiting, with what they have shown so far.
  std::vector<Outcome> pending;
};

struct Model {
  /// Returns points to try, the most promising first. It runs off the loop.
  std::function<std::vector<Encoding::Point>(const Encoding&, const Evidence&, Random)> propose;
  /// Bounds the cost of that.
  std::size_t most_outcomes = 0;
  /// The default of `n_startup_trials`.
  std::int64_t startup_trials = 10;
};

/// The points, by their falling merits.
std::vector<Encoding::Point> best_first(std::vector<std::pair<double, Encoding::Point>> candidates);

/// A searcher that runs `points_to_evaluate`, then a Sobol sequence until `n_startup_trials` trials
/// are in, and then what the model proposes; without a model, the sequence throughout. It repeats
/// no config, and ends when there is none left.
std::unique_ptr<Searcher> make_model_search(Options& options, const Problem& problem, Model model);

}  // namespace tune
