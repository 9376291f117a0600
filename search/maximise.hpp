#pragma once

#include <functional>
#include <span>
#include <vector>

#include "search/evidence.hpp"

namespace tune {

/// The merit of trying each of some points, whose integers need not be whole.
using Acquisition = std::function<std::vector<double>(std::span<const Encoding::Point>)>;

/// Points of high merit, the highest first. It climbs from the best of some random points, and from
/// around `leaders`, which must not be empty.
std::vector<Encoding::Point> maximise(const Acquisition& acquisition, const Encoding& encoding,
                                      std::span<const Encoding::Point> leaders, Random random);

}  // namespace tune
