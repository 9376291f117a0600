#pragma once

#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "search/encoding.hpp"
#include "search/gaussian_process.hpp"

namespace tune {

/// Two points in which a number is inactive agree on it. An inactive choice is an option of its
/// own.
inline GaussianProcess::Input input_for(const Encoding& encoding, Encoding::Point point) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (std::isnan(point[i])) point[i] = encoding.dimensions()[i].domain ? 0.5 : -1;
  }
  return {.x = std::move(point)};
}

/// With a mean of 0 and a deviation of 1; all 0 if they are equal.
inline std::vector<double> standardised(std::vector<double> targets) {
  const auto count = static_cast<double>(targets.size());
  const double mean = std::reduce(targets.begin(), targets.end()) / count;
  for (double& target : targets) target -= mean;
  const double deviation =
      std::sqrt(std::inner_product(targets.begin(), targets.end(), targets.begin(), 0.0) / count);
  for (double& target : targets) target = deviation > 1e-12 ? target / deviation : 0;
  return targets;
}

}  // namespace tune
