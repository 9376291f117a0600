#include "tune/commands/verify/parameters.hpp"

#include <algorithm>
#include <utility>

namespace tune {
namespace {

// Calls `visit` with the path and the space of each searched parameter that `value` has.
void for_each_parameter(const Space& space, const Json& value, const std::string& path,
                        const std::function<void(const std::string&, const Space&)>& visit) {
  const auto descend = [&](const Space& part, const std::string& key) {
    if (const Json* inner = find_path(value, key))
      for_each_parameter(part, *inner, path.empty() ? key : path + '/' + key, visit);
  };
  if (const auto* object = std::get_if<Space::Object>(&space.node())) {
    for (std::size_t at = 0; at < object->keys.size(); ++at)
      descend(object->members[at], object->keys[at]);
  } else if (const auto* list = std::get_if<Space::List>(&space.node())) {
    for (std::size_t at = 0; at < list->members.size(); ++at)
      descend(list->members[at], std::to_string(at));
  } else if (!path.empty() && !std::holds_alternative<Space::Constant>(space.node())) {
    visit(path, space);
  }
}

}  // namespace

std::vector<Json> other_values(const Space& values, const Json& value) {
  std::vector<Json> candidates;
  if (const auto* domain = std::get_if<Domain>(&values.node())) {
    const double place = value.is_number() ? to_unit(*domain, value.get<double>()) : 0;
    for (const double other : {place + (place < 0.5 ? 0.3 : -0.3), 0.0, 1.0})
      candidates.push_back(from_unit(*domain, other));
  } else {
    for (const Space& option : std::get<Space::Choice>(values.node()).options)
      candidates.push_back(option.sample(0, Random(0)));
  }
  std::vector<Json> others;
  for (Json& candidate : candidates) {
    if (candidate != value && others.size() < 3 && std::ranges::count(others, candidate) == 0)
      others.push_back(std::move(candidate));
  }
  return others;
}

std::vector<std::string> find_idle_parameters(
    const Space& space, const Config& config,
    const std::function<bool(const std::string&, const Config&)>& has_effect) {
  std::vector<std::string> idle;
  for_each_parameter(space, config.json(), "", [&](const std::string& path, const Space& values) {
    Json changed = config.json();
    Json* value = find_path(changed, path);
    if (value == nullptr) return;
    const std::vector<Json> others = other_values(values, *value);
    const auto acts = [&](const Json& other) {
      *value = other;
      return has_effect(path, Config(changed));
    };
    if (!others.empty() && std::ranges::none_of(others, acts)) idle.push_back(path);
  });
  return idle;
}

}  // namespace tune
