#include "tune/core/config.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {

bool Config::contains(std::string_view path) const {
  note_read(path);
  return find_path(values_, path) != nullptr;
}

bool Config::agrees_with(const Config& other, const std::vector<std::string>& paths) const {
  return std::ranges::all_of(paths, [&](const std::string& path) {
    const Json* own = find_path(values_, path);
    const Json* theirs = find_path(other.values_, path);
    return own != nullptr && theirs != nullptr ? *own == *theirs : own == theirs;
  });
}

void Config::allow_only(const std::vector<std::string>& known) const {
  for (const auto& leaf : leaves(values_)) {
    const std::string& path = leaf.first;
    const bool is_known = std::ranges::any_of(known, [&](const std::string& name) {
      return path == name || path.starts_with(name + '/');
    });
    if (!is_known) {
      throw Error(
          fmt::format("unknown parameter \"{}\". {}", printable(path), suggestion(path, known)));
    }
  }
}

const Json& Config::at(std::string_view path) const {
  note_read(path);
  if (const Json* value = find_path(values_, path)) return *value;
  const auto names = keys_of(leaves(values_));
  throw Error(fmt::format("the config has no parameter \"{}\". {}", path, suggestion(path, names)));
}

void Config::reject(std::string_view path, const Json& value, std::string_view expected) {
  throw Error(fmt::format("parameter \"{}\": the trainable expects {}, but it is {}.", path,
                          expected, to_excerpt(value)));
}

void Config::reject_range(std::string_view path, const Json& value, double least, double most) {
  reject(path, value, fmt::format("a number from {} to {}", least, most));
}

}  // namespace tune
