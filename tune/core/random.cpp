#include "tune/core/random.hpp"

#include <cmath>
#include <numbers>

namespace tune {

Random Random::split(std::uint64_t label) const {
  return Random(Random(Random(state_).bits() + label).bits());
}

Random Random::split(std::string_view label) const {
  Random stream = split(label.size());
  for (const char letter : label) stream = stream.split(static_cast<unsigned char>(letter));
  return stream;
}

std::uint64_t Random::bits() {
  state_ += 0x9E3779B97F4A7C15U;
  std::uint64_t mixed = (state_ ^ (state_ >> 30U)) * 0xBF58476D1CE4E5B9U;
  mixed = (mixed ^ (mixed >> 27U)) * 0x94D049BB133111EBU;
  return mixed ^ (mixed >> 31U);
}

double Random::uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }

std::uint64_t Random::below(std::uint64_t bound) {
  const std::uint64_t biased = (0 - bound) % bound;
  std::uint64_t draw = bits();
  while (draw < biased) draw = bits();
  return draw % bound;
}

double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

}  // namespace tune
