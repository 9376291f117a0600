#include "search/sobol_sequence.hpp"

#include <algorithm>
#include <boost/random/sobol.hpp>

namespace tune {
namespace {

constexpr unsigned digits = 52;

// Whether a binary digit is flipped depends on all the digits before it.
double scrambled(std::uint64_t fraction, Random random) {
  std::uint64_t result = 0;
  std::uint64_t before = 1;
  for (unsigned place = 0; place < digits; ++place) {
    const std::uint64_t digit = (fraction >> (63 - place)) & 1U;
    result = (result << 1U) | (digit ^ (random.split(before).bits() & 1U));
    before = (before << 1U) | digit;
  }
  return static_cast<double>(result) * 0x1p-52;
}

}  // namespace

std::vector<double> sobol_point(std::uint64_t index, std::size_t axes, Random scrambling) {
  const std::size_t tabled =
      std::clamp<std::size_t>(axes, 1, boost::random::default_sobol_table::max_dimension);
  boost::random::sobol engine(tabled);
  // Boost leaves out the first point, which is 0.
  if (index > 0) engine.seed(index - 1);
  std::vector<double> point;
  point.reserve(axes);
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const Random own = scrambling.split(axis);
    point.push_back(axis < tabled ? scrambled(index > 0 ? engine() : 0, own)
                                  : own.split(index).uniform());
  }
  return point;
}

}  // namespace tune
