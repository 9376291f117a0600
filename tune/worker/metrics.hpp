#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "tune/core/json.hpp"

namespace tune {

/// What a trial reports: `{{"loss", 0.3}, {"eval", {{"accuracy", tensor}}}}`. A value is a number,
/// a string, a boolean, null, a tensor of one element on any device, or more metrics.
class Metrics {
 public:
  struct Entry {
    template <class T>
    Entry(std::string key, const T& content) : name(std::move(key)), value(encode(name, content)) {}
    Entry(std::string key, std::initializer_list<Entry> nested);

    std::string name;
    Json value;
  };

  Metrics() = default;
  Metrics(std::initializer_list<Entry> entries);
  /// From a JSON object.
  Metrics(Json object);

  /// Adds a metric, or replaces it.
  template <class T>
  void set(const std::string& name, const T& value) {
    values_[name] = encode(name, value);
  }

  [[nodiscard]] const Json& json() const { return values_; }

 private:
  template <class T>
  static Json encode(std::string_view name, const T& value) {
    if constexpr (std::same_as<T, Metrics>) {
      return value.json();
    } else if constexpr (requires { value.numel(), value.template item<double>(); }) {
      expect_one_element(name, value.numel());
      if (value.is_floating_point()) return from_number(value.template item<double>());
      return value.template item<std::int64_t>();
    } else {
      return with_finite_numbers(Json(value));
    }
  }

  static void expect_one_element(std::string_view name, std::int64_t elements);

  Json values_ = Json::object();
};

}  // namespace tune
