#include "search/gp_sample.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace tune {

GaussianProcess::Input input_for(const Encoding& encoding, Encoding::Point point) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (std::isnan(point[i])) point[i] = encoding.dimensions()[i].domain ? 0.5 : -1;
  }
  return {.x = std::move(point)};
}

std::vector<GaussianProcess::Input> inputs_for(const Encoding& encoding,
                                               std::span<const Encoding::Point> points) {
  std::vector<GaussianProcess::Input> inputs;
  inputs.reserve(points.size());
  for (const Encoding::Point& point : points) inputs.push_back(input_for(encoding, point));
  return inputs;
}

GaussianProcess::Kernel even_kernel(std::size_t axes, double length, double noise) {
  return {.length_scales = std::vector(axes, length * std::sqrt(axes)), .noise = noise};
}

double Sample::standardise() {
  const auto count = static_cast<double>(targets.size());
  const double mean = std::reduce(targets.begin(), targets.end()) / count;
  for (double& target : targets) target -= mean;
  const double deviation =
      std::sqrt(std::inner_product(targets.begin(), targets.end(), targets.begin(), 0.0) / count);
  const bool varies = deviation > 1e-12;
  for (double& target : targets) target = varies ? target / deviation : 0;
  return varies ? deviation : 0;
}

Sample Sample::thinned(std::size_t most) const {
  Sample some;
  const std::size_t count = std::min(most, targets.size());
  for (std::size_t i = 0; i < count; ++i) {
    some.inputs.push_back(inputs[i * targets.size() / count]);
    some.targets.push_back(targets[i * targets.size() / count]);
  }
  return some;
}

}  // namespace tune
