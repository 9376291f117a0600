#pragma once

#include <concepts>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tune/core/json.hpp"

namespace tune {

namespace worker {
class Cache;
}

/// One trial's hyperparameters. A nested one is named by its path: "model/width".
class Config {
 public:
  Config() = default;
  explicit Config(Json values) : values_(std::move(values)) {}

  /// The parameter as a `T`: a number, `bool`, `std::string`, `Config`, `Json` or a vector of
  /// those. Throws an Error that names it if it is absent or would not fit.
  template <class T>
  [[nodiscard]] T get(std::string_view path) const {
    return convert<T>(path, at(path));
  }

  /// The same, but `fallback` where the parameter is absent.
  template <class T>
  [[nodiscard]] T get(std::string_view path, T fallback) const {
    return contains(path) ? get<T>(path) : std::move(fallback);
  }

  [[nodiscard]] std::string get(std::string_view path, const char* fallback) const {
    return get<std::string>(path, fallback);
  }

  /// The same for a number that must be from `least` to `most`.
  template <class T>
  [[nodiscard]] T get(std::string_view path, T fallback, T least, T most) const {
    const T value = get<T>(path, fallback);
    if (value >= least && value <= most) return value;
    reject_range(path, value, static_cast<double>(least), static_cast<double>(most));
  }

  [[nodiscard]] bool contains(std::string_view path) const;

  /// Throws if the config has a parameter outside `known`, which catches a typo in param_space.
  void allow_only(const std::vector<std::string>& known) const;

  /// Whether both have the same value at each of `paths`, or both lack it.
  [[nodiscard]] bool agrees_with(const Config& other, const std::vector<std::string>& paths) const;

  [[nodiscard]] const Json& json() const {
    note_read("");
    return values_;
  }

 private:
  friend class worker::Cache;
  using Reader = std::function<void(const Config&, std::string_view path)>;
  // While `Trial::cached` makes a value, this hears of each read. The path "" is the whole config.
  static inline thread_local const Reader* on_read = nullptr;
  void note_read(std::string_view path) const {
    if (on_read != nullptr) (*on_read)(*this, path);
  }

  [[nodiscard]] const Json& at(std::string_view path) const;
  [[noreturn]] static void reject(std::string_view path, const Json& value,
                                  std::string_view expected);

  [[noreturn]] static void reject_range(std::string_view path, const Json& value, double least,
                                        double most);

  template <class T>
  static T convert(std::string_view path, const Json& value) {
    if constexpr (std::same_as<T, Json>) {
      return value;
    } else if constexpr (std::same_as<T, Config>) {
      if (!value.is_object()) reject(path, value, "an object");
      return Config(value);
    } else if constexpr (std::same_as<T, bool>) {
      if (!value.is_boolean()) reject(path, value, "true or false");
      return value.get<bool>();
    } else if constexpr (std::integral<T>) {
      const auto whole = as_integer(value);
      if (!whole) reject(path, value, "a whole number");
      if (!std::in_range<T>(*whole)) {
        reject(path, value,
               "a number from " + std::to_string(std::numeric_limits<T>::min()) + " to " +
                   std::to_string(std::numeric_limits<T>::max()));
      }
      return static_cast<T>(*whole);
    } else if constexpr (std::floating_point<T>) {
      const auto number = as_number(value);
      if (!number) reject(path, value, "a number");
      return static_cast<T>(*number);
    } else if constexpr (std::same_as<T, std::string>) {
      if (!value.is_string()) reject(path, value, "a string");
      return value.get<std::string>();
    } else {
      if (!value.is_array()) reject(path, value, "a list");
      T items;
      for (const Json& item : value) items.push_back(convert<typename T::value_type>(path, item));
      return items;
    }
  }

  Json values_ = Json::object();
};

}  // namespace tune
