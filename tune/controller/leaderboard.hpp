#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <vector>

#include "tune/core/ids.hpp"
#include "tune/core/rating.hpp"

namespace tune {

/// Ranks checkpoints, to keep the best `places` of them. Ties break as in ExperimentState::best.
/// With several objectives it keeps only the Pareto front, and of a longer one an even spread.
class Leaderboard {
 public:
  explicit Leaderboard(std::size_t places) : places_(places) {}

  /// A demoted checkpoint ranks below all others. Returns those that this one has pushed out, or
  /// itself if it is not kept.
  std::vector<CheckpointName> add(CheckpointName name, const Rating& rating, bool is_demoted);
  /// Also returns those that are pushed out, by the ones that it had dominated.
  std::vector<CheckpointName> remove(CheckpointName name);

  /// Whether a new checkpoint with this rating would be kept.
  [[nodiscard]] bool admits(CheckpointName name, const Rating& rating) const;
  [[nodiscard]] bool keeps(CheckpointName name) const;

 private:
  struct Entry {
    CheckpointName name;
    Rating rating;
    bool is_demoted = false;

    bool operator<(const Entry& rival) const;
    [[nodiscard]] bool shuts_out(const Entry& rival) const;
  };

  [[nodiscard]] bool is_out_of_reach(const Entry& entry) const;
  [[nodiscard]] std::vector<CheckpointName> places_among(const std::vector<Entry>& leaders) const;
  std::vector<CheckpointName> refresh();

  std::size_t places_;
  std::map<CheckpointName, Entry> entries_;
  std::set<Entry> ranking_;
  // The first `places_` of the ranking or, with several objectives, its whole front.
  std::vector<Entry> leaders_;
  // Sorted.
  std::vector<CheckpointName> kept_;
};

}  // namespace tune
