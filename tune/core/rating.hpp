#pragma once

#include <array>
#include <cmath>
#include <cstddef>

namespace tune {

inline constexpr std::size_t most_objectives = 4;

/// How good one result is. Results are compared through this and pareto.hpp, whatever the number of
/// objectives and constraints. The default is that of a trial that has diverged, and is the worst.
struct Rating {
  /// One for each objective, signed so that higher is better. The rest are 0.
  using Scores = std::array<double, most_objectives>;

  Scores scores{NAN};
  std::size_t objectives = 1;
  /// How far it breaks the constraints: the sum of each excess over the size of its bound.
  double violation = 0;

  [[nodiscard]] bool is_finite() const { return !std::isnan(scores[0]); }
  [[nodiscard]] bool is_feasible() const { return is_finite() && violation == 0; }
  /// Whether its first score says all about it.
  [[nodiscard]] bool is_scalar() const { return objectives == 1 && violation == 0; }

  /// A total order: by violation, then by the first objective, then by the second and so on. No
  /// rating comes before one that dominates it.
  [[nodiscard]] bool precedes(const Rating& rival) const {
    if (!is_finite() || !rival.is_finite()) return is_finite();
    return violation != rival.violation ? violation < rival.violation : scores > rival.scores;
  }

  /// Whether it breaks the constraints less; or as much, and is better in some objective and worse
  /// in none.
  [[nodiscard]] bool dominates(const Rating& rival) const {
    if (!precedes(rival)) return false;
    if (!rival.is_finite() || violation < rival.violation) return true;
    for (std::size_t i = 1; i < objectives; ++i) {
      if (scores[i] < rival.scores[i]) return false;
    }
    return true;
  }

  [[nodiscard]] bool covers(const Rating& rival) const {
    return *this == rival || dominates(rival);
  }

  bool operator==(const Rating&) const = default;
};

/// The rating that lies `fraction` of the way from one to the other.
inline Rating interpolate(const Rating& from, const Rating& to, double fraction) {
  if (!from.is_finite() || !to.is_finite()) return {};
  Rating between = from;
  for (std::size_t i = 0; i < from.objectives; ++i)
    between.scores[i] = std::lerp(from.scores[i], to.scores[i], fraction);
  between.violation = std::lerp(from.violation, to.violation, fraction);
  return between;
}

}  // namespace tune
