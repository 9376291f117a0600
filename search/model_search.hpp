#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "search/evidence.hpp"
#include "tune/config/registry.hpp"

namespace tune {

/// Both of its steps run off the loop.
struct Model {
  /// Returns points to try, the most promising first.
  using Proposer =
      std::function<std::vector<Encoding::Point>(const Encoding&, const Evidence&, Random)>;

  /// The slow step, such as fitting a kernel. Its result serves until the evidence has grown by a
  /// tenth.
  std::function<Proposer(const Encoding&, const Evidence&)> fit;
  /// Bounds the cost of both.
  std::size_t max_trials_fitted = 0;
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
