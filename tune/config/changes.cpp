#include "tune/config/changes.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "tune/config/space_reader.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

// The keys that cannot change on a resume, each with the reason. All others only affect how much is
// run, or how.
const std::map<std::string, std::string>& defining_keys() {
  static const std::map<std::string, std::string> reasons{
      {"trainable", "the results came from the old trainable"},
      {"rerun", "the trial has trained the old schedule"},
      {"restore", "the trials started from the old state"},
      {"param_space", "the trials were drawn from the old space"},
      {"search", "the trials were chosen by the old search"},
      {"warm_start", "the trials were chosen in the light of the old ones"},
      {"seed", "the trials were drawn with the old seed"},
      {"metric", "the trials were ranked by the old metric"},
      {"mode", "the trials were ranked in the old direction"},
      {"constraints", "the trials were ranked under the old constraints"},
      {"scheduler", "the trials were stopped by the old rules"}};
  return reasons;
}

std::set<std::string> keys_of_both(const Json& a, const Json& b) {
  std::set<std::string> keys;
  for (const Json* side : {&a, &b}) {
    for (const auto& entry : side->get_ref<const Json::object_t&>()) keys.insert(entry.first);
  }
  return keys;
}

const Json* member(const Json& object, const std::string& key) {
  const auto found = object.find(key);
  return found == object.end() ? nullptr : &*found;
}

// Turns domains' bounds into reals: [0, 1] equals [0.0, 1.0], although the constant 1 differs from
// 1.0.
Json with_real_bounds(Json space, bool is_in_domain = false) {
  if (is_in_domain && space.is_number()) return space.get<double>();
  if (!space.is_structured()) return space;
  for (const auto& member : space.items()) {
    member.value() = with_real_bounds(std::move(member.value()),
                                      is_in_domain || is_numeric_domain(member.key()));
  }
  return space;
}

bool is_same_value(const Json& before, const Json& after, const std::string& place) {
  if (!place.starts_with("param_space") && !place.starts_with("scheduler.hyperparam_mutations"))
    return before == after;
  const bool is_domain = is_numeric_domain(place.substr(place.rfind('.') + 1));
  return is_identical(with_real_bounds(before, is_domain), with_real_bounds(after, is_domain));
}

void list_differences(const Json* before, const Json* after, const std::string& place,
                      std::vector<std::string>& lines) {
  const bool has_both = before != nullptr && after != nullptr;
  if (has_both && before->is_object() && after->is_object()) {
    for (const std::string& key : keys_of_both(*before, *after)) {
      list_differences(member(*before, key), member(*after, key), fmt::format("{}.{}", place, key),
                       lines);
    }
  } else if (!has_both || !is_same_value(*before, *after, place)) {
    const auto show = [](const Json* value) { return value ? to_excerpt(*value) : "not set"; };
    lines.push_back(fmt::format("{}: {} -> {}", printable(place), show(before), show(after)));
  }
}

}  // namespace

Changes compare_configs(const Json& before, const Json& after,
                        const std::set<std::string>& free_keys) {
  Changes changes;
  for (const std::string& key : keys_of_both(before, after)) {
    std::vector<std::string> lines;
    list_differences(member(before, key), member(after, key), key, lines);
    const auto reason = defining_keys().find(key);
    for (const std::string& line : lines) {
      // The interpreter's path may change when the experiment moves to another machine.
      if (reason == defining_keys().end() || free_keys.contains(key) ||
          line.starts_with("trainable.interpreter")) {
        changes.harmless.push_back(line);
      } else {
        changes.breaking.push_back(fmt::format("{} ({})", line, reason->second));
      }
    }
  }
  return changes;
}

}  // namespace tune
