#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tune/core/random.hpp"

namespace tune {

/// The point of that index in a Sobol sequence, scrambled as Owen (1995) does: the first 2^k points
/// lie one in each 2^k-th of every axis. Axes beyond the sequence's 3,667 are random.
std::vector<double> sobol_point(std::uint64_t index, std::size_t axes, Random scrambling);

}  // namespace tune
