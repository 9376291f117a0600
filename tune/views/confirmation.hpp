#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tune/rerun/finalists.hpp"
#include "tune/views/snapshot.hpp"

namespace tune {

/// What `tune confirm` has found, so far.
struct Confirmation {
  Objective objective;
  Finalists finalists;
  Race race;
  /// True if the search has gone on since, and its best result is now none of the finalists.
  bool is_outdated = false;

  /// The search's id of the finalist in that place of the race.
  [[nodiscard]] TrialId trial_at(std::size_t place) const;
  /// The finalist that leads, if any has a score. With several objectives, it dominates the others.
  [[nodiscard]] const Rerun* winner() const;
  /// The same, once the confirmation is complete, and unless it is outdated.
  [[nodiscard]] const Rerun* settled_winner() const;
  /// Whether the winner can be told from the others, in a few sentences.
  [[nodiscard]] std::string verdict() const;
  /// A heading and a row for each finalist, best first.
  [[nodiscard]] std::vector<std::vector<std::string>> rows() const;
  /// The verdict and the rows, for a terminal.
  [[nodiscard]] std::string describe() const;
  /// As `tune confirm --json` prints it.
  [[nodiscard]] Json json() const;
};

/// That of a search, or of the directory that `tune confirm` ran in. Nothing if it has not run. One
/// that is damaged is only warned of, so that the search can still be read.
std::optional<Confirmation> read_confirmation(const Snapshot& snapshot);

}  // namespace tune
