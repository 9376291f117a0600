#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <vector>

#include "tune/core/rating.hpp"

namespace tune {

/// The region above a reference point that no point of a front dominates, cut into boxes.
class NonDominatedBoxes {
 public:
  /// The mean of how far an objective's score exceeds a bound, or 0.
  using Excess = std::function<double(std::size_t objective, double bound)>;

  NonDominatedBoxes(std::vector<Rating::Scores> front, const Rating::Scores& reference,
                    std::size_t objectives);

  /// The hypervolume that a new point is expected to add, if its scores are independent.
  [[nodiscard]] double expected_gain(const Excess& excess) const;

 private:
  // Indices into `bounds_`. One past the end stands for infinity.
  using Corner = std::array<std::size_t, most_objectives>;
  struct Box {
    Corner low{};
    Corner high{};
  };

  void cover(const Corner& point);

  // For each objective: the reference, and then the front's scores, rising.
  std::vector<std::vector<double>> bounds_;
  std::vector<Box> boxes_;
};

}  // namespace tune
