#pragma once

#include <cstddef>
#include <string_view>

#include "tune/core/json.hpp"
#include "tune/core/json_text.hpp"

namespace tune {

inline constexpr std::size_t max_config_bytes = 16U << 20U;
inline constexpr std::string_view yaml_advice =
    R"(this looks like YAML, but a config is JSON, as in {"trainable": …, "metric": "loss", "mode": "min"}. Convert it to JSON.)";

/// Parses JSON as people type and save it: in UTF-8 or UTF-16, with a byte-order mark, comments
/// and trailing commas. Throws a JsonError that says where it is wrong.
Json parse_config_text(std::string_view bytes, std::size_t max_depth = max_json_depth);

}  // namespace tune
