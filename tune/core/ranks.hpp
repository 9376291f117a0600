#pragma once

#include <algorithm>
#include <vector>

namespace tune {

/// Each score's rank, scaled from 0 for the lowest to 1 for the highest. Equal scores get the same
/// rank.
inline std::vector<double> ranks_of(const std::vector<double>& scores) {
  std::vector<double> sorted = scores;
  std::ranges::sort(sorted);
  std::vector<double> ranks;
  ranks.reserve(scores.size());
  for (const double score : scores) {
    const auto equals = std::ranges::equal_range(sorted, score);
    const auto twice = (2 * (equals.begin() - sorted.begin())) + std::ssize(equals);
    ranks.push_back(static_cast<double>(twice) / static_cast<double>(2 * scores.size()));
  }
  return ranks;
}

}  // namespace tune
