#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "tune/core/error.hpp"

namespace tune {

using Json = nlohmann::json;

/// How deep a config or a result may nest. tune's own records wrap those, and get twice as much.
inline constexpr std::size_t max_json_depth = 64;

class JsonError : public Error {
 public:
  using Error::Error;
};

/// Parses strict JSON. A repeated key, or nesting beyond `max_depth`, is a JsonError too.
Json parse_json(std::string_view text, std::size_t max_depth = 2 * max_json_depth);

/// Serialises `value`, with U+FFFD in place of bytes that are not UTF-8.
std::string to_text(const Json& value, int indent = -1);

/// Whether JSON can hold `text` as it is.
bool is_utf8(const std::string& text);

/// `value` as JSON, cut to a length that suits a message.
std::string to_excerpt(const Json& value);

/// The value at `path`, such as "model/width", or null. A key may itself hold slashes.
const Json* find_path(const Json& root, std::string_view path);
Json* find_path(Json& root, std::string_view path);

/// Everything in `root` that is not an object, by path.
std::map<std::string, const Json*> leaves(const Json& root);

/// A number, or one of the strings "NaN", "Infinity" and "-Infinity".
std::optional<double> as_number(const Json& value);

/// A whole number, however it is spelt: 3 and 3.0 alike.
std::optional<std::int64_t> as_integer(const Json& value);

/// The inverse of `as_number`.
Json from_number(double number);

}  // namespace tune
