#pragma once

#include <span>
#include <vector>

#include "search/encoding.hpp"
#include "search/gaussian_process.hpp"

namespace tune {

/// Two points in which a number is inactive agree on it. An inactive choice is an option of its
/// own.
GaussianProcess::Input input_for(const Encoding& encoding, Encoding::Point point);
std::vector<GaussianProcess::Input> inputs_for(const Encoding& encoding,
                                               std::span<const Encoding::Point> points);

/// A first guess: `length` times the root of their number along each axis.
GaussianProcess::Kernel even_kernel(std::size_t axes, double length, double noise);

/// What a Gaussian process is fitted to.
struct Sample {
  std::vector<GaussianProcess::Input> inputs;
  std::vector<double> targets;

  /// Gives the targets a mean of 0 and a deviation of 1, and returns the deviation that they had.
  /// If they are equal, that is 0 and so are they.
  double standardise();
  /// At most so many of them, evenly spaced.
  [[nodiscard]] Sample thinned(std::size_t most) const;
};

}  // namespace tune
