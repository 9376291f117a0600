#pragma once

#include <cstdint>
#include <variant>

#include "tune/core/json.hpp"
#include "tune/core/random.hpp"

namespace tune {

/// Reals from `low` to `high`; where `step` is not 0, only the multiples of it.
struct RealRange {
  double low = 0;
  double high = 1;
  double step = 0;
  bool log = false;
};

/// The multiples of `step` from `low` to `high`, both included.
struct IntegerRange {
  std::int64_t low = 0;
  std::int64_t high = 1;
  std::int64_t step = 1;
  bool log = false;
};

/// Where `step` is not 0, rounded to a multiple of it.
struct Normal {
  double mean = 0;
  double deviation = 1;
  double step = 0;
};

/// The values that one numeric parameter can take.
using Domain = std::variant<RealRange, IntegerRange, Normal>;

[[nodiscard]] bool is_empty(const Domain& domain);

/// A value from a domain that is not empty.
[[nodiscard]] Json draw(const Domain& domain, Random random);

/// `value` converted to the domain's type, or null if it is outside the domain.
[[nodiscard]] Json admit(const Domain& domain, const Json& value);

/// The value of the domain that is nearest to a finite `number`.
[[nodiscard]] Json nearest_in(const Domain& domain, double number);

/// The distance between neighbouring values; 0 where the domain is continuous.
[[nodiscard]] double step_of(const Domain& domain);

/// Where `number` lies on the domain's own scale, from 0 to 1. A normal spans three deviations
/// each way.
[[nodiscard]] double to_unit(const Domain& domain, double number);

/// The inverse of `to_unit`, rounded to a value of the domain.
[[nodiscard]] Json from_unit(const Domain& domain, double place);

}  // namespace tune
