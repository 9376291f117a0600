#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tune/core/json.hpp"

namespace tune {

struct SpeltNumber {
  /// A whole one stays an integer.
  Json value;
  /// How far it may be from what was rounded to it: 0.005 for 0.25.
  double rounding = 0;
  /// What follows it, such as "ms" or "%". NaN and infinity have none, not even an empty one.
  std::optional<std::string> unit;
  /// True if it goes on after its unit, as 1m30s does. `value` is then only a part of it.
  bool has_more_parts = false;
  /// What a comma in it was taken for: "decimal" or "thousands".
  std::optional<std::string> comma;
};

/// The number that `text` begins with, as programs print them: 3, -.5, 1E+3, 1.0D-03, 1,234.5,
/// 0,5, 0x1p-3, nan, -inf, tensor(0.5) and the like.
std::optional<SpeltNumber> leading_number(std::string_view text);

}  // namespace tune
