#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tune/core/rerun.hpp"
#include "tune/rerun/race.hpp"

namespace tune {

/// What `tune confirm` is to compare: the key "confirm" of its experiment's config. That may change
/// between calls. The journal's runs then count for whichever finalists they are of.
struct Finalists {
  /// In the order of the search's ranking. Never empty.
  std::vector<Rerun> reruns;
  /// The metric that each had in the search.
  std::vector<double> search_scores;
  /// How many were asked for. The search may have had fewer configs.
  std::int64_t top = 5;
  std::int64_t seeds = 5;
  /// Whether the user named the trials, in place of `top`.
  bool are_named = false;
  /// Workers get ids from here on, so that files which a trainable names by its id stay the
  /// search's.
  std::int64_t first_id = 0;

  /// Throws an Error for anything that `json` could not have given.
  static Finalists from_json(Json json);
  [[nodiscard]] Json json() const;

  /// The finalist that `rerun` trains again, if any.
  [[nodiscard]] std::optional<std::size_t> find(const Rerun& rerun) const;

  /// The trial of each finalist and seed, or null. One that was pruned does not count.
  using Runs = std::vector<std::vector<const TrialState*>>;
  [[nodiscard]] Runs runs_in(const ExperimentState& state) const;

  [[nodiscard]] Race race_in(const ExperimentState& state) const;
};

}  // namespace tune
