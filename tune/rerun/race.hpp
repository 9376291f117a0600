#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tune/core/rating.hpp"

// The statistics of `tune confirm`. docs/shipping.md has the rules.

namespace tune {

/// One finalist's scores, seed by seed, as far as its runs have ended. Higher is better. A run that
/// has diverged is NaN, and one that has failed has none.
using Scores = std::vector<std::optional<double>>;

/// They need one value and two.
struct Estimate {
  std::optional<double> mean;
  std::optional<double> standard_error;
};
Estimate estimate_of(const std::vector<double>& values);

/// How a finalist did under several objectives or constraints.
struct Averages {
  /// For each of `Objective::metrics`, over the runs in which all are finite.
  std::vector<Estimate> estimates;
  /// Of their means.
  Rating rating;
  /// The runs that broke a constraint.
  std::int64_t breaches = 0;
};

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
  std::optional<Averages> averages;

  /// By its means.
  [[nodiscard]] double violation() const { return averages ? averages->rating.violation : 0; }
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

  /// With several objectives, the places of those whose means are on the Pareto front; otherwise
  /// the first place. Their means meet the constraints.
  [[nodiscard]] std::vector<std::size_t> front() const;
  [[nodiscard]] bool has_several_objectives() const;
  [[nodiscard]] bool has_winner() const { return front() == std::vector<std::size_t>{0}; }
  /// Whether no score depends on the seed. The runs have then only repeated the search's luck.
  [[nodiscard]] bool ignores_seeds() const;
  /// Among equal finalists, that is true in under 5% of races.
  [[nodiscard]] bool is_decided() const {
    return is_complete && has_winner() && standings.size() > 1 && rivals.empty() &&
           !ignores_seeds() && !has_several_objectives() && standings[1].violation() == 0;
  }
};

/// It goes seed by seed, so the outcome does not depend on the order in which the runs end. There
/// is at least one finalist. With `averages` for each, none is dropped, since the leader may yet
/// break a constraint, or be worse in another objective.
Race race(const std::vector<Scores>& finalists, std::int64_t seeds,
          const std::vector<Averages>& averages = {});

}  // namespace tune
