#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "tune/core/ids.hpp"

namespace tune {

/// Checkpoints in the order of their scores, of which the first few are to be kept. Ties break as
/// in ExperimentState::best.
class Leaderboard {
 public:
  explicit Leaderboard(std::int64_t places) : places_(places) {}

  void add(CheckpointName name, double score) {
    remove(name);
    losses_[name] = -score;
    ranking_.emplace(-score, name);
  }

  void remove(CheckpointName name) {
    if (const auto entry = losses_.extract(name)) ranking_.erase({entry.mapped(), name});
  }

  /// Whether a checkpoint with this score has a place, or would get one.
  [[nodiscard]] bool admits(CheckpointName name, double score) const {
    if (std::ssize(ranking_) < places_) return true;
    return places_ > 0 && std::pair(-score, name) <= *std::next(ranking_.begin(), places_ - 1);
  }

  [[nodiscard]] bool keeps(CheckpointName name) const {
    const auto found = losses_.find(name);
    return found != losses_.end() && admits(name, -found->second);
  }

  /// The best that has no place. A new entry may have pushed it out.
  [[nodiscard]] std::optional<CheckpointName> runner_up() const {
    if (std::ssize(ranking_) <= places_) return std::nullopt;
    return std::next(ranking_.begin(), places_)->second;
  }

 private:
  std::int64_t places_;
  std::set<std::pair<double, CheckpointName>> ranking_;
  std::map<CheckpointName, double> losses_;
};

}  // namespace tune
