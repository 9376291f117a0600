#pragma once

#include <fmt/compile.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "tune/core/json.hpp"

namespace tune {

/// How deep a config or a result may nest. tune's own records wrap those, and get twice as much.
inline constexpr std::size_t max_json_depth = 64;

class JsonError : public Error {
 public:
  using Error::Error;
};

/// What becomes of an integer that does not fit in 64 bits.
enum class LongIntegers : std::uint8_t { rounded, refused };

/// Parses strict JSON. A repeated key, or nesting beyond `max_depth`, is a JsonError too.
Json parse_json(std::string_view text, std::size_t max_depth = 2 * max_json_depth,
                LongIntegers long_integers = LongIntegers::rounded);

/// Serialises `value`, with U+FFFD in place of bytes that are not UTF-8.
std::string to_text(const Json& value, int indent = -1);

/// Appends the shortest spelling that reads back as `number`, which is finite.
template <class Number>
void append_number(std::string& out, Number number) {
  std::array<char, 32> digits{};
  out.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), number));
}

/// Appends `value` as compact JSON. `to_text` sets up a serialiser each time, which adds about 5%
/// to the instructions that the controller spends on a result.
void append_text(std::string& out, const Json& value);
void append_text(std::string& out, const std::string& text);

/// `value` as JSON, cut to a length that suits a message.
std::string to_excerpt(const Json& value);

}  // namespace tune
