#include "tune/config/space_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "tune/config/options.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

struct RangeKind {
  std::string_view name;
  bool is_integer;
  bool is_log;
  bool has_step;
};

constexpr std::array<RangeKind, 8> range_kinds{{
    {.name = "uniform", .is_integer = false, .is_log = false, .has_step = false},
    {.name = "loguniform", .is_integer = false, .is_log = true, .has_step = false},
    {.name = "quniform", .is_integer = false, .is_log = false, .has_step = true},
    {.name = "qloguniform", .is_integer = false, .is_log = true, .has_step = true},
    {.name = "randint", .is_integer = true, .is_log = false, .has_step = false},
    {.name = "lograndint", .is_integer = true, .is_log = true, .has_step = false},
    {.name = "qrandint", .is_integer = true, .is_log = false, .has_step = true},
    {.name = "qlograndint", .is_integer = true, .is_log = true, .has_step = true},
}};

const std::vector<std::string>& domain_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all{"choice", "grid_search", "randn", "qrandn"};
    for (const RangeKind& kind : range_kinds) all.emplace_back(kind.name);
    return all;
  }();
  return names;
}

bool is_domain_name(const std::string& key) {
  return std::ranges::find(domain_names(), key) != domain_names().end();
}

std::optional<std::string> intended_domain(std::string_view key) {
  if (key.starts_with("tune.")) key.remove_prefix(5);
  if (key == "normal") return "randn";
  return folded(key) == "grid" ? "grid_search" : nearest(key, domain_names());
}

std::vector<double> read_numbers(const Json& list, std::size_t count, std::string_view form,
                                 const std::string& place) {
  if (!list.is_array() || list.size() != count ||
      !std::ranges::all_of(list, [](const Json& item) { return item.is_number(); })) {
    reject_value(place, fmt::format("the numbers {}", form), list);
  }
  return list.get<std::vector<double>>();
}

Space read_range(const RangeKind& kind, const Json& list, const std::string& place) {
  const auto numbers = kind.has_step ? read_numbers(list, 3, "[low, high, step]", place)
                                     : read_numbers(list, 2, "[low, high]", place);
  const double low = numbers[0];
  const double high = numbers[1];
  const double step = kind.has_step ? numbers[2] : 0;
  if (kind.has_step && step <= 0) reject_value(place, "a step above 0", list);
  if (kind.is_log && std::min(low, high) <= 0) {
    reject_value(place, "bounds above 0 for a log scale", list);
  }

  if (low == high && !kind.is_integer && !kind.has_step) {
    return Space(Space::Choice{.options = {Space(Space::Constant{low})}});
  }

  Domain domain = RealRange{.low = low, .high = high, .step = step, .log = kind.is_log};
  if (kind.is_integer) {
    const auto is_whole = [](double n) { return n == std::floor(n) && std::abs(n) <= 0x1p53; };
    if (!std::ranges::all_of(numbers, is_whole)) {
      reject_value(place, "whole numbers of at most 2^53", list);
    }
    domain = IntegerRange{.low = std::llround(low),
                          .high = std::llround(high) - (kind.has_step ? 0 : 1),
                          .step = kind.has_step ? std::llround(step) : 1,
                          .log = kind.is_log};
  } else if (kind.has_step && std::max({std::abs(low), std::abs(high)}) / step > 1e14) {
    reject_value(place, "a step of at least 1e-14 of the bounds", list);
  }
  if (is_empty(domain)) {
    const bool lacks_multiple = kind.has_step && low <= high;
    reject_config(place, fmt::format("the range {} is empty: {}.", to_excerpt(list),
                                     lacks_multiple ? "it holds no multiple of the step"
                                                    : "low must be less than high"));
  }
  return Space(domain);
}

std::vector<Space> read_members(const Json& list, const std::string& place) {
  std::vector<Space> members;
  for (const Json& item : list) {
    members.push_back(read_node(item, fmt::format("{}[{}]", place, members.size())));
  }
  return members;
}

Space read_choice(const Json& options, bool is_grid, const std::string& place) {
  if (!options.is_array() || options.empty()) {
    reject_value(place, "a list of at least one value", options);
  }
  return Space(Space::Choice{.options = read_members(options, place), .is_grid = is_grid});
}

Space read_domain(const std::string& name, const Json& arguments, const std::string& place) {
  for (const RangeKind& kind : range_kinds) {
    if (kind.name == name) return read_range(kind, arguments, place);
  }
  if (!is_numeric_domain(name)) return read_choice(arguments, name == "grid_search", place);
  const bool has_step = name == "qrandn";
  const auto numbers = has_step ? read_numbers(arguments, 3, "[mean, deviation, step]", place)
                                : read_numbers(arguments, 2, "[mean, deviation]", place);
  if (has_step && numbers[2] <= 0) reject_value(place, "a step above 0", arguments);
  if (numbers[1] <= 0) reject_value(place, "a deviation above 0", arguments);
  return Space(Domain(
      Normal{.mean = numbers[0], .deviation = numbers[1], .step = has_step ? numbers[2] : 0}));
}

Space read_object(const Json::object_t& members, const std::string& place) {
  Space::Object object;
  for (const auto& [key, value] : members) {
    const std::string inner = fmt::format("{}.{}", place, printable(key));
    if (members.size() == 1 && is_domain_name(key)) return read_domain(key, value, inner);
    if (value.is_array() && is_domain_name(key)) {
      reject_config(inner, "a domain must be the only key of its object.");
    }
    if (const auto meant =
            members.size() == 1 && value.is_array() ? intended_domain(key) : std::nullopt) {
      reject_config(inner, fmt::format("unknown domain. Did you mean \"{}\"?", *meant));
    }
    object.keys.push_back(key);
    object.members.push_back(read_node(value, inner));
  }
  return Space(std::move(object));
}

bool yields_objects(const Space& space) {
  const auto* choice = std::get_if<Space::Choice>(&space.node());
  return choice != nullptr ? std::ranges::all_of(choice->options, yields_objects)
                           : std::holds_alternative<Space::Object>(space.node());
}

}  // namespace

bool is_numeric_domain(const std::string& name) {
  return is_domain_name(name) && name != "choice" && name != "grid_search";
}

Space read_node(const Json& node, const std::string& place) {
  if (node.is_object()) return read_object(node.get_ref<const Json::object_t&>(), place);
  const auto is_structured = [](const Json& item) { return item.is_structured(); };
  if (node.is_array() && std::ranges::any_of(node, is_structured)) {
    return Space(Space::List{read_members(node, place)});
  }
  return Space(Space::Constant{node});
}

Space read_space(const Json& description, const std::string& place) {
  Space space = read_node(description, place);
  if (!yields_objects(space)) reject_value(place, "an object of named parameters", description);
  return space;
}

}  // namespace tune
