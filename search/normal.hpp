#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "search/gaussian_process.hpp"

// What a normal prediction promises.

namespace tune {

inline double log_density(double z) { return -((z * z) + std::log(2 * std::numbers::pi)) / 2; }
inline double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

// Far out, these two would be 0 to a double, and give the search no slope.

inline double log_expected_improvement(GaussianProcess::Prediction prediction, double best) {
  const double deviation = std::max(prediction.deviation, 1e-12);
  const double z = (prediction.mean - best) / deviation;
  if (z < -10) return std::log(deviation) + log_density(z) - std::log((z * z) + 3);
  return std::log(deviation * (std::exp(log_density(z)) + (z * normal_cdf(z))));
}

inline double log_chance_above(GaussianProcess::Prediction prediction, double bound) {
  const double z = (prediction.mean - bound) / std::max(prediction.deviation, 1e-3);
  return z < -10 ? log_density(z) - std::log(-z) : std::log(normal_cdf(z));
}

}  // namespace tune
