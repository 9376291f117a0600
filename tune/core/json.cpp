#include "tune/core/json.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

namespace tune {
namespace {

// A whole key comes before a nested path that is spelt the same, as in `find_path`.
void collect_leaves(const Json& object, const std::string& prefix,
                    std::map<std::string, const Json*>& found) {
  const auto& members = object.get_ref<const Json::object_t&>();
  const auto is_branch = [](const Json& value) { return value.is_object() && !value.empty(); };
  for (const auto& [key, value] : members) {
    if (is_branch(value)) continue;
    std::string path = prefix + key;
    for (int count = 2; !found.emplace(path, &value).second; ++count)
      path = prefix + key + '#' + std::to_string(count);
  }
  for (const auto& [key, value] : members) {
    if (is_branch(value)) collect_leaves(value, prefix + key + '/', found);
  }
}

}  // namespace

const Json* find_path(const Json& root, std::string_view path) {
  if (root.is_array()) {
    const auto slash = path.find('/');
    const auto index = as_index(path.substr(0, slash), root.size());
    if (!index) return nullptr;
    return slash == std::string_view::npos ? &root[*index]
                                           : find_path(root[*index], path.substr(slash + 1));
  }
  if (!root.is_object()) return nullptr;
  if (const auto whole = root.find(path); whole != root.end()) return &*whole;
  for (auto slash = path.find('/'); slash != std::string_view::npos;
       slash = path.find('/', slash + 1)) {
    const auto head = root.find(path.substr(0, slash));
    if (head == root.end()) continue;
    if (const Json* found = find_path(*head, path.substr(slash + 1))) return found;
  }
  return nullptr;
}

Json* find_path(Json& root, std::string_view path) {
  return const_cast<Json*>(find_path(std::as_const(root), path));
}

std::optional<std::size_t> as_index(std::string_view word, std::size_t size) {
  std::size_t index = size;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data(), word.data() + word.size(), index).ptr != end || index >= size) {
    return std::nullopt;
  }
  return index;
}

bool is_identical(const Json& one, const Json& other) {
  if (one != other) return false;
  if (!one.is_structured()) return one.is_number_float() == other.is_number_float();
  return std::equal(one.begin(), one.end(), other.begin(), is_identical);
}

std::map<std::string, const Json*> leaves(const Json& root) {
  std::map<std::string, const Json*> found;
  if (root.is_object()) collect_leaves(root, "", found);
  return found;
}

std::optional<double> as_number(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (!value.is_string()) return std::nullopt;
  const auto& word = value.get_ref<const std::string&>();
  if (word == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (word == "Infinity") return std::numeric_limits<double>::infinity();
  if (word == "-Infinity") return -std::numeric_limits<double>::infinity();
  return std::nullopt;
}

std::optional<std::int64_t> as_integer(const Json& value) {
  if (value.is_number_unsigned() && !std::in_range<std::int64_t>(value.get<std::uint64_t>())) {
    return std::nullopt;
  }
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (!value.is_number_float()) return std::nullopt;
  const auto number = value.get<double>();
  if (number != std::floor(number) || std::abs(number) >= 0x1p63) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

Json from_number(double number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  return number;
}

Json with_finite_numbers(Json value) {
  if (value.is_number_float()) return from_number(value.get<double>());
  if (value.is_structured()) {
    for (Json& member : value) member = with_finite_numbers(std::move(member));
  }
  return value;
}

}  // namespace tune
