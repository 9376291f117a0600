#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "tune/core/ids.hpp"

namespace tune {

/// Ranks checkpoints by score, to keep the best `places` of them. Ties break as in
/// ExperimentState::best.
class Leaderboard {
 public:
  explicit Leaderboard(std::int64_t places) : places_(places) {}

  /// A demoted checkpoint ranks below all others. Returns the best checkpoint outside the kept
  /// places, which this one may have pushed out.
  std::optional<CheckpointName> add(CheckpointName name, double score, bool is_demoted) {
    remove(name);
    ranking_.insert(ranks_[name] = {is_demoted, -score, name});
    if (std::ssize(ranking_) <= places_) return std::nullopt;
    return std::get<CheckpointName>(*std::next(ranking_.begin(), places_));
  }

  void remove(CheckpointName name) {
    if (const auto entry = ranks_.extract(name)) ranking_.erase(entry.mapped());
  }

  /// Whether a new checkpoint with this score would be kept.
  [[nodiscard]] bool admits(CheckpointName name, double score) const {
    return has_place({false, -score, name});
  }

  [[nodiscard]] bool keeps(CheckpointName name) const {
    const auto found = ranks_.find(name);
    return found != ranks_.end() && has_place(found->second);
  }

 private:
  // Lower is better.
  using Rank = std::tuple<bool, double, CheckpointName>;

  [[nodiscard]] bool has_place(const Rank& rank) const {
    if (std::ssize(ranking_) < places_) return true;
    return places_ > 0 && rank <= *std::next(ranking_.begin(), places_ - 1);
  }

  std::int64_t places_;
  std::set<Rank> ranking_;
  std::map<CheckpointName, Rank> ranks_;
};

}  // namespace tune
