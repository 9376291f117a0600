#include "search/non_dominated_boxes.hpp"

#include <algorithm>
#include <utility>

namespace tune {

NonDominatedBoxes::NonDominatedBoxes(std::vector<Rating::Scores> front,
                                     const Rating::Scores& reference, std::size_t objectives)
    : bounds_(objectives), boxes_(1) {
  for (std::size_t k = 0; k < objectives; ++k) {
    bounds_[k] = {reference.at(k)};
    for (const auto& point : front) {
      if (point.at(k) > reference.at(k)) bounds_[k].push_back(point.at(k));
    }
    std::ranges::sort(bounds_[k]);
    boxes_[0].high.at(k) = bounds_[k].size();
  }
  // In this order, the part of a box that is cut off first is never cut again.
  std::ranges::sort(front, std::greater());
  for (const auto& point : front) {
    Corner corner{};
    for (std::size_t k = 0; k < objectives; ++k)
      corner.at(k) = std::ranges::lower_bound(bounds_[k], point.at(k)) - bounds_[k].begin();
    cover(corner);
  }
}

void NonDominatedBoxes::cover(const Corner& point) {
  const auto used = static_cast<std::ptrdiff_t>(bounds_.size());
  for (Box box : std::exchange(boxes_, {})) {
    if (!std::equal(point.begin(), point.begin() + used, box.low.begin(), std::greater())) {
      boxes_.push_back(box);
      continue;
    }
    for (std::size_t k = 0; k < bounds_.size(); ++k) {
      if (point.at(k) >= box.high.at(k)) continue;
      boxes_.emplace_back(box).low.at(k) = point.at(k);
      box.high.at(k) = point.at(k);
    }
  }
}

double NonDominatedBoxes::expected_gain(const Excess& excess) const {
  std::vector<std::vector<double>> beyond(bounds_.size());
  for (std::size_t k = 0; k < bounds_.size(); ++k) {
    beyond[k].reserve(bounds_[k].size() + 1);
    for (const double bound : bounds_[k]) beyond[k].push_back(excess(k, bound));
    beyond[k].push_back(0);
  }
  double gain = 0;
  for (const auto& [low, high] : boxes_) {
    double volume = 1;
    for (std::size_t k = 0; k < bounds_.size(); ++k)
      volume *= std::max(beyond[k][low[k]] - beyond[k][high[k]], 0.0);
    gain += volume;
  }
  return gain;
}

}  // namespace tune
