#include "tune/core/space.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "tune/core/json_text.hpp"
#include "tune/core/overloaded.hpp"
#include "tune/core/saturating.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

std::int64_t product_of_grids(const std::vector<Space>& members) {
  std::int64_t size = 1;
  for (const Space& member : members) size = saturating_product(size, member.grid_size());
  return size;
}

std::int64_t settle_grid(Space::Choice& choice) {
  std::int64_t size = 0;
  for (const Space& option : choice.options) {
    size = saturating_sum(size, option.grid_size());
    choice.is_grid = choice.is_grid || option.grid_size() > 1;
  }
  return choice.is_grid ? size : 1;
}

// A grid point is a number in mixed radix; this takes the member's digit off it.
Json sample_member(const Space& member, std::int64_t& grid_point, Random random) {
  const std::int64_t digit = grid_point % member.grid_size();
  grid_point /= member.grid_size();
  return member.sample(digit, random);
}

Json sample_choice(const Space::Choice& choice, std::int64_t grid_point, Random random) {
  std::size_t index = choice.is_grid ? 0 : random.below(choice.options.size());
  while (grid_point >= choice.options[index].grid_size()) {
    grid_point -= choice.options[index++].grid_size();
  }
  return choice.options[index].sample(grid_point, random.split(index));
}

Space pin(const Space& space, const Json& point, const std::string& path);

[[noreturn]] void reject(const Json& point, const std::string& path) {
  throw Error(fmt::format("{} is not a value that param_space allows{}.", to_excerpt(point),
                          path.empty() ? "" : fmt::format(" for \"{}\"", printable(path))));
}

// `point` with each key such as "model/width" that the object lacks turned into a nested one.
Json nested(const Json& point, const std::vector<std::string>& keys) {
  Json result = Json::object();
  for (const auto& [key, value] : point.get_ref<const Json::object_t&>()) {
    const auto slash = key.find('/');
    if (slash == std::string::npos || std::ranges::binary_search(keys, key)) {
      result[key] = value;
    } else if (Json& head = result[key.substr(0, slash)]; head.is_null() || head.is_object()) {
      head[key.substr(slash + 1)] = value;
    } else {
      reject(value, key);
    }
  }
  return result;
}

Space pin_object(Space::Object object, const Json& point, const std::string& path) {
  if (!point.is_object()) reject(point, path);
  const Json values = nested(point, object.keys);
  for (const auto& [key, value] : values.get_ref<const Json::object_t&>()) {
    const std::string member_path = path.empty() ? key : fmt::format("{}/{}", path, key);
    const auto found = std::ranges::lower_bound(object.keys, key);
    if (found == object.keys.end() || *found != key) {
      throw Error(fmt::format("\"{}\" is not in param_space. {}", printable(member_path),
                              suggestion(key, object.keys)));
    }
    Space& member = object.members[static_cast<std::size_t>(found - object.keys.begin())];
    member = pin(member, value, member_path);
  }
  return Space(std::move(object));
}

Space pin_list(Space::List list, const Json& point, const std::string& path) {
  if (!point.is_array() || point.size() != list.members.size()) reject(point, path);
  for (std::size_t i = 0; i < point.size(); ++i) {
    list.members[i] = pin(list.members[i], point[i], path);
  }
  return Space(std::move(list));
}

std::optional<Space> try_pin(const Space& space, const Json& point) {
  try {
    return pin(space, point, "");
  } catch (const Error&) {
    return std::nullopt;
  }
}

Space pin_choice(const Space::Choice& choice, const Json& point, const std::string& path) {
  Space::Choice fitting{.options = {}, .is_grid = choice.is_grid};
  for (const Space& option : choice.options) {
    auto pinned = try_pin(option, point);
    if (!pinned) continue;
    // If the point equals an option exactly, it means that option, and not others that have more
    // keys.
    if (is_identical(pinned->sample(0, Random(0)), point)) return std::move(*pinned);
    fitting.options.push_back(std::move(*pinned));
  }
  for (Space& pinned : fitting.options) {
    if (pinned.sample(0, Random(0)) == point) return std::move(pinned);
  }
  if (fitting.options.empty()) reject(point, path);
  return Space(std::move(fitting));
}

Space pin(const Space& space, const Json& point, const std::string& path) {
  return std::visit(
      Overloaded{[&](const Space::Object& object) { return pin_object(object, point, path); },
                 [&](const Space::List& list) { return pin_list(list, point, path); },
                 [&](const Space::Choice& choice) { return pin_choice(choice, point, path); },
                 [&](const Domain& domain) {
                   Json value = admit(domain, point);
                   if (value.is_null()) reject(point, path);
                   return Space(Space::Constant{std::move(value)});
                 },
                 [&](const Space::Constant& constant) {
                   if (constant.value != point) reject(point, path);
                   return space;
                 }},
      space.node());
}

// The rest of `path` below `key`, if it leads through that key.
std::optional<std::string_view> below(std::string_view path, const std::string& key) {
  if (!path.starts_with(key + '/')) return std::nullopt;
  return path.substr(key.size() + 1);
}

Space::Object with_member(Space::Object object, std::string_view path, const Space& part) {
  for (std::size_t i = 0; i < object.keys.size(); ++i) {
    if (const auto rest = below(path, object.keys[i])) {
      object.members[i] = object.members[i].with_default(*rest, part);
      return object;
    }
  }
  const std::string key(path.substr(0, path.find('/')));
  const auto rest = below(path, key);
  const auto place = std::ranges::lower_bound(object.keys, key) - object.keys.begin();
  object.keys.insert(object.keys.begin() + place, key);
  object.members.insert(object.members.begin() + place,
                        rest ? Space(with_member({}, *rest, part)) : part);
  return object;
}

}  // namespace

std::optional<std::size_t> Space::Choice::index_of(const Json& value) const {
  std::optional<std::size_t> admitting;
  for (std::size_t i = 0; i < options.size(); ++i) {
    // A constant is quicker compared than refused with an exception.
    const auto* constant = std::get_if<Constant>(&options[i].node());
    if (constant != nullptr && constant->value != value) continue;
    const auto pinned = try_pin(options[i], value);
    if (pinned && is_identical(pinned->sample(0, Random(0)), value)) return i;
    if (pinned && !admitting) admitting = i;
  }
  return admitting;
}

Space::Space(Node node) : node_(std::move(node)) {
  if (const auto* object = std::get_if<Object>(&node_)) {
    grid_size_ = product_of_grids(object->members);
  } else if (const auto* list = std::get_if<List>(&node_)) {
    grid_size_ = product_of_grids(list->members);
  } else if (auto* choice = std::get_if<Choice>(&node_)) {
    grid_size_ = settle_grid(*choice);
  }
}

Json Space::sample(std::int64_t grid_point, Random random) const {
  const auto sample_object = [&](const Object& object) {
    Json values = Json::object();
    for (std::size_t i = 0; i < object.keys.size(); ++i) {
      const std::string& key = object.keys[i];
      values[key] = sample_member(object.members[i], grid_point, random.split(key));
    }
    return values;
  };
  const auto sample_list = [&](const List& list) {
    Json values = Json::array();
    for (const Space& member : list.members) {
      values.push_back(sample_member(member, grid_point, random.split(values.size())));
    }
    return values;
  };
  return std::visit(
      Overloaded{sample_object, sample_list,
                 [&](const Choice& choice) { return sample_choice(choice, grid_point, random); },
                 [&](const Domain& domain) { return draw(domain, random); },
                 [](const Constant& constant) { return constant.value; }},
      node_);
}

Space Space::pinned(const Json& point) const { return pin(*this, point, ""); }

const Space* Space::find(std::string_view path) const {
  if (const auto* choice = std::get_if<Choice>(&node_)) {
    for (const Space& option : choice->options) {
      if (const Space* found = option.find(path)) return found;
    }
  } else if (const auto* list = std::get_if<List>(&node_)) {
    const auto slash = path.find('/');
    if (const auto index = as_index(path.substr(0, slash), list->members.size())) {
      const Space& item = list->members[*index];
      return slash == std::string_view::npos ? &item : item.find(path.substr(slash + 1));
    }
  } else if (const auto* object = std::get_if<Object>(&node_)) {
    for (std::size_t i = 0; i < object->keys.size(); ++i) {
      if (object->keys[i] == path) return &object->members[i];
      const auto rest = below(path, object->keys[i]);
      if (const Space* found = rest ? object->members[i].find(*rest) : nullptr) return found;
    }
  }
  return nullptr;
}

Space Space::with_default(std::string_view path, const Space& part) const {
  if (find(path) != nullptr) return *this;
  if (const auto* object = std::get_if<Object>(&node_))
    return Space(with_member(*object, path, part));
  const auto* choice = std::get_if<Choice>(&node_);
  if (choice == nullptr) {
    const Json holder = sample(0, Random(0));
    if (find_path(holder, path) != nullptr) return *this;  // an item of a constant list
    throw Error(holder.is_array() ? "in param_space, the list has no such item."
                                  : "in param_space, what should hold it is not an object.");
  }
  Choice widened = *choice;
  for (Space& option : widened.options) option = option.with_default(path, part);
  return Space(std::move(widened));
}

}  // namespace tune
