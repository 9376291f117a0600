#pragma once

#include <optional>
#include <string_view>

#include "tune/core/json.hpp"

namespace tune {

/// The number that `text` begins with, as programs print them: 3, -.5, 1E+3, 1.0D-03, 1,234.5,
/// 0,5, 0x1p-3, nan, -inf, tensor(0.5) and the like. A whole one stays an integer.
std::optional<Json> leading_number(std::string_view text);

}  // namespace tune
