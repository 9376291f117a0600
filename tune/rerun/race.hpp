#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

// The statistics of `tune confirm`. docs/shipping.md has the rules.

namespace tune {

/// One finalist's scores, seed by seed, as far as its runs have ended. Higher is better. A run that
/// has diverged is NaN, and one that has failed has none.
using Scores = std::vector<std::optional<double>>;

struct Standing {
  /// Its index among the finalists.
  std::size_t finalist = 0;
  /// Those that count: the seeds that all finalists still in the race have finished.
  Scores scores;
  std::int64_t failed = 0;
  std::int64_t diverged = 0;
  /// Of the finite scores. They need one and two of those.
  std::optional<double> mean;
  std::optional<double> standard_error;
  /// Whether it was so far behind that it gets no further seeds.
  bool is_dropped = false;

  /// The runs that count against it. One failure does not, since it may be the machine's.
  [[nodiscard]] std::int64_t mishaps() const { return diverged + (failed > 1 ? failed : 0); }
};

struct Race {
  /// Best first, and those that were dropped last.
  std::vector<Standing> standings;
  /// Whether every run that is needed has ended.
  bool is_complete = false;
  /// The places of those still in the race that the first cannot be told from.
  std::vector<std::size_t> rivals;

  [[nodiscard]] bool has_winner() const { return standings.front().mean.has_value(); }
  /// Whether no score depends on the seed. The runs have then only repeated the search's luck.
  [[nodiscard]] bool ignores_seeds() const;
  /// Among equal finalists, that is true in under 5% of races.
  [[nodiscard]] bool is_decided() const {
    return is_complete && has_winner() && standings.size() > 1 && rivals.empty() &&
           !ignores_seeds();
  }
};

/// It goes seed by seed, so the outcome does not depend on the order in which the runs end. There
/// is at least one finalist.
Race race(const std::vector<Scores>& finalists, std::int64_t seeds);

}  // namespace tune
