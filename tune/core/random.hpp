#pragma once

#include <cstdint>
#include <string_view>

namespace tune {

/// A stream of random numbers (SplitMix64) that depends only on its seed and on the labels it was
/// split by: not on timing, the standard library, or draws from other streams.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  /// An independent stream for `label`. This one is left as it is.
  [[nodiscard]] Random split(std::uint64_t label) const;
  [[nodiscard]] Random split(std::string_view label) const;

  std::uint64_t bits();
  /// In [0, 1).
  double uniform();
  /// In [0, bound), evenly.
  std::uint64_t below(std::uint64_t bound);
  double normal();

 private:
  std::uint64_t state_;
};

}  // namespace tune
