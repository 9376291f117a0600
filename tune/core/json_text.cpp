#include "tune/core/json_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "tune/core/text.hpp"

namespace tune {
namespace {

// nlohmann's own builder keeps the last of two equal keys and has no limit on depth.
class StrictBuilder {
 public:
  StrictBuilder(Json& root, std::size_t max_depth, LongIntegers long_integers)
      : slot_(&root), max_depth_(max_depth), long_integers_(long_integers) {
    open_.reserve(4);
  }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& spelling) {
    add(value);
    if (long_integers_ == LongIntegers::refused &&
        spelling.find_first_of(".eE") == std::string::npos) {
      throw JsonError(fmt::format(
          "{}{}this integer does not fit in 64 bits, and would be rounded. Write it as a string.",
          place(), open_.empty() ? "" : ": "));
    }
    return true;
  }
  bool string(std::string& value) { return add(value); }
  static bool binary(Json::binary_t& /*value*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Json::value_t::object); }
  bool start_array(std::size_t /*size*/) { return open(Json::value_t::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& name) {
    Level& level = open_.back();
    const auto [entry, is_new] = level.container->get_ref<Json::object_t&>().try_emplace(name);
    level.key = &entry->first;
    if (!is_new) throw JsonError(fmt::format("{}: repeated key. Keep one of them.", place()));
    slot_ = &entry->second;
    return true;
  }

  static bool parse_error(std::size_t /*offset*/, const std::string& /*token*/,
                          const Json::exception& error) {
    std::string_view message = error.what();
    for (const std::string_view preamble : {"] ", "parse error at "}) {
      const auto at = message.find(preamble);
      if (at != std::string_view::npos) message.remove_prefix(at + preamble.size());
    }
    throw JsonError(printable(message, 300));
  }

 private:
  struct Level {
    Json* container;
    const std::string* key;
  };

  Json& next() {
    if (!open_.empty() && open_.back().container->is_array()) {
      return open_.back().container->emplace_back();
    }
    return *slot_;
  }

  bool add(Json value) {
    next() = std::move(value);
    return true;
  }

  bool open(Json::value_t type) {
    if (open_.size() == max_depth_) {
      throw JsonError(fmt::format("{}: nested more than {} deep.", place(), max_depth_));
    }
    Json& container = next();
    container = Json(type);
    open_.push_back({.container = &container, .key = nullptr});
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  [[nodiscard]] std::string place() const {
    std::string path;
    for (const Level& level : open_) {
      if (level.key != nullptr) {
        path += (path.empty() ? "" : ".") + *level.key;
      } else {
        path += fmt::format("[{}]", std::max<std::size_t>(level.container->size(), 1) - 1);
      }
    }
    return printable(path, 120);
  }

  Json* slot_;
  std::size_t max_depth_;
  LongIntegers long_integers_;
  std::vector<Level> open_;
};

}  // namespace

Json parse_json(std::string_view text, std::size_t max_depth, LongIntegers long_integers) {
  // nlohmann takes a zero byte for the end of the input, and would ignore the rest.
  if (const auto zero = text.find('\0'); zero != std::string_view::npos) {
    throw JsonError(
        fmt::format("byte {} is a zero, which JSON cannot hold. Save it as UTF-8.", zero + 1));
  }
  Json root;
  StrictBuilder builder(root, max_depth, long_integers);
  Json::sax_parse(text.data(), text.data() + text.size(), &builder);
  return root;
}

std::string to_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void append_text(std::string& out, const std::string& text) {
  const auto is_plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  if (std::ranges::all_of(text, is_plain)) {
    out.append(1, '"').append(text).push_back('"');
  } else {
    out += to_text(text);
  }
}

void append_text(std::string& out, const Json& value) {
  if (value.is_object()) {
    out += '{';
    for (const auto& [key, member] : value.get_ref<const Json::object_t&>()) {
      if (out.back() != '{') out += ',';
      append_text(out, key);
      out += ':';
      append_text(out, member);
    }
    out += '}';
  } else if (value.is_string()) {
    append_text(out, value.get_ref<const std::string&>());
  } else if (value.is_number_float() && !as_integer(value) &&
             std::abs(value.get<double>()) < 1e15) {
    append_number(out, value.get<double>());
  } else {
    out += to_text(value);
  }
}

std::string to_excerpt(const Json& value) { return printable(to_text(value), 80); }

}  // namespace tune
