#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>

#include "tune/worker/metrics.hpp"

namespace tune::rl {

struct Episode {
  double reward = 0;
  std::int64_t steps = 0;
  /// The runner's count of steps at its first.
  std::int64_t began = 0;
  /// The environment's own numbers by their paths, once it has ended.
  Json metrics;
  NLOHMANN_DEFINE_TYPE_INTRUSIVE_WITH_DEFAULT(Episode, reward, steps, began, metrics)
};

/// The mean return, length and own metrics of recent episodes, unbiased by their lengths.
///
/// Short episodes end first, so those that ended lately are no fair sample. Episodes therefore
/// count in the order in which they began: each waits for all that began before it.
class EpisodeScores {
 public:
  void add(const Episode& ended) { waiting_.emplace(ended.began, ended); }

  /// The means of the episodes that count since the last call, or of the latest `least` if that is
  /// more. They are null at first, while one of those `running` is far longer than any that counts.
  Metrics summarise(std::span<const Episode> running, std::size_t least);

  /// `counted` and `waiting` as the accessors gave them.
  void restore(std::deque<Episode> counted, const std::deque<Episode>& waiting, bool has_means);
  [[nodiscard]] const std::deque<Episode>& counted() const { return counted_; }
  [[nodiscard]] std::deque<Episode> waiting() const;
  [[nodiscard]] bool has_means() const { return has_means_; }

 private:
  std::multimap<std::int64_t, Episode> waiting_;
  std::deque<Episode> counted_;
  bool has_means_ = false;
};

}  // namespace tune::rl
