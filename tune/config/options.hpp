#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tune/core/json.hpp"

namespace tune {

/// A lower limit for a number.
struct Minimum {
  double value;
  bool is_included;
};
constexpr Minimum at_least(double value) { return {.value = value, .is_included = true}; }
constexpr Minimum above(double value) { return {.value = value, .is_included = false}; }

/// Reads one object of a config, key by key. A wrong value throws a UsageError that says where it
/// is; so does, in `finish`, a key that nobody asked for. A null counts as absent.
class Options {
 public:
  /// `object` must outlive this. `place` is its path in the config, such as "scheduler".
  Options(const Json& object, std::string place);

  /// Each returns nothing for an absent key.
  std::optional<std::int64_t> integer(const std::string& key, Minimum minimum);
  std::optional<double> number(const std::string& key, Minimum minimum);
  std::optional<std::string> text(const std::string& key);
  /// The value unchecked, or null.
  const Json* raw(const std::string& key);
  /// Whether the key is there. That alone does not make it one that messages suggest.
  [[nodiscard]] bool has(const std::string& key) const { return object_->contains(key); }

  /// Each returns `fallback` for an absent key.
  std::int64_t integer(const std::string& key, Minimum minimum, std::int64_t fallback);
  double number(const std::string& key, Minimum minimum, double fallback);
  std::string text(const std::string& key, const std::string& fallback);
  bool flag(const std::string& key, bool fallback);

  /// The value of a key that must be there. `purpose` tells the user what it is for.
  const Json& required(const std::string& key, std::string_view purpose);

  /// The object under `key`; an empty one if it is absent.
  Options nested(const std::string& key);

  /// Sets what the experiment's resolved config holds for `key`.
  void resolve(const std::string& key, Json value);

  /// Returns the object as it was understood, with the defaults filled in.
  Json finish();

  [[nodiscard]] std::string place_of(const std::string& key) const;
  [[noreturn]] void fail(const std::string& key, std::string_view cause) const;

 private:
  void check_minimum(const std::string& key, const Json& value, Minimum minimum) const;

  const Json* object_;
  std::string place_;
  std::vector<std::string> known_;
  Json resolved_ = Json::object();
};

/// Throws the UsageError "`place`: `cause`".
[[noreturn]] void reject_config(std::string_view place, std::string_view cause);

/// Throws the UsageError "`place`: expected `kind`, not `value`."
[[noreturn]] void reject_value(std::string_view place, std::string_view kind, const Json& value);

}  // namespace tune
