#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "tune/core/error.hpp"

namespace tune {

using Json = nlohmann::json;

/// The value at `path`, such as "model/width" or "betas/0", or null. A key may itself hold slashes.
const Json* find_path(const Json& root, std::string_view path);
Json* find_path(Json& root, std::string_view path);

/// The item of a list of `size` that `word` names, as "0" does the first.
std::optional<std::size_t> as_index(std::string_view word, std::size_t size);

/// Whether the two are equal, with 1 and 1.0 counting as different.
bool is_identical(const Json& one, const Json& other);

/// Everything in `root` that is not an object, by path. Where two have one path, as in
/// {"a/b": 1, "a": {"b": 2}}, the more deeply nested is named "a/b#2".
std::map<std::string, const Json*> leaves(const Json& root);

/// A number, or one of the strings "NaN", "Infinity" and "-Infinity".
std::optional<double> as_number(const Json& value);

/// A whole number, however it is spelt: 3 and 3.0 alike.
std::optional<std::int64_t> as_integer(const Json& value);

/// The inverse of `as_number`.
Json from_number(double number);

/// `value` with each NaN and infinity in it as such a string, since JSON has no such numbers.
Json with_finite_numbers(Json value);

}  // namespace tune
