#include "schedulers/mutations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "tune/config/space_reader.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

// Reads the tree of one option, and leaves it in the resolved config as it was understood.
class MutationReader {
 public:
  /// Turns a bare list into a domain, and may put the list in order.
  using ReadList =
      std::function<Space(Json& list, const std::string& path, const std::string& place)>;

  MutationReader(const Space& space, ReadList read_list)
      : config_(space.sample(0, Random(0))), read_list_(std::move(read_list)) {}

  std::vector<Mutation> read(Options& options, const std::string& key, std::string_view example) {
    Json tree =
        options.required(key, fmt::format("names the parameters to change, as in {}", example));
    const std::string place = options.place_of(key);
    if (!tree.is_object() || tree.empty() ||
        !std::holds_alternative<Space::Object>(read_node(tree, place).node())) {
      reject_value(place, fmt::format("the parameters to change, as in {}", example), tree);
    }
    read_members(tree, "", place);
    options.resolve(key, std::move(tree));
    return std::move(mutations_);
  }

 private:
  void read_members(Json& object, const std::string& prefix, const std::string& place) {
    for (auto& [key, value] : object.get_ref<Json::object_t&>()) {
      read_member(value, prefix + key, fmt::format("{}.{}", place, printable(key)));
    }
  }

  // As in [{"uniform": [0.5, 0.95]}, 0.999] for Adam's betas. Other lists are values or bounds.
  [[nodiscard]] bool has_shape_of_parameter(const Json& value, const std::string& path) const {
    const Json* own = find_path(config_, path);
    return value.is_array() && own != nullptr && own->is_array() && own->size() == value.size() &&
           std::ranges::any_of(value, &Json::is_object) &&
           std::ranges::none_of(value, &Json::is_array);
  }

  void read_member(Json& value, const std::string& path, const std::string& place) {
    if (has_shape_of_parameter(value, path)) {
      for (std::size_t i = 0; i < value.size(); ++i) {
        if (value[i].is_object())
          read_member(value[i], fmt::format("{}/{}", path, i), fmt::format("{}[{}]", place, i));
      }
      return;
    }
    Space values = value.is_array() ? read_list_(value, path, place) : read_node(value, place);
    if (std::holds_alternative<Space::Object>(values.node()) && !value.empty()) {
      read_members(value, path + '/', place);
      return;
    }
    const auto* choice = std::get_if<Space::Choice>(&values.node());
    if (choice != nullptr && choice->is_grid) {
      reject_config(place, R"(a grid cannot be mutated. Write {"choice": […]}.)");
    }
    if (choice == nullptr && !std::holds_alternative<Domain>(values.node())) {
      reject_value(place, "a domain or a list; a constant belongs in param_space", value);
    }
    if (std::ranges::find(mutations_, path, &Mutation::path) != mutations_.end()) {
      reject_config(place, "this parameter is named twice.");
    }
    mutations_.push_back({.path = path, .values = std::move(values)});
  }

  Json config_;
  ReadList read_list_;
  std::vector<Mutation> mutations_;
};

Space as_choice(const Json& list, const std::string& place) {
  if (list.empty()) reject_value(place, "a list of at least one value", list);
  return read_node({{"choice", list}}, place);
}

bool is_whole_constant(const Space& space) {
  const auto* constant = std::get_if<Space::Constant>(&space.node());
  return constant != nullptr && constant->value.is_number_integer();
}

// A choice of 0 and 1 within [0, 1] more likely names the ends of a range of reals.
bool may_bound_a_count(const Json& bounds) {
  return as_integer(bounds[0]) && as_integer(bounds[1]) &&
         (bounds[0] >= 1 || bounds[1].get<double>() - bounds[0].get<double>() > 1);
}

bool has_integers(const Space& space, const Json& bounds) {
  if (const auto* choice = std::get_if<Space::Choice>(&space.node())) {
    return std::ranges::all_of(choice->options, is_whole_constant) && may_bound_a_count(bounds);
  }
  const auto* domain = std::get_if<Domain>(&space.node());
  return domain != nullptr && std::holds_alternative<IntegerRange>(*domain);
}

Space as_range(const Json& bounds, bool is_integer, const std::string& place) {
  const auto low = bounds[0].get<double>();
  const auto high = bounds[1].get<double>();
  if (low == high) return as_choice(Json::array({bounds[0]}), place);
  // The margin keeps exactly two decades, such as 1e-5 to 1e-3, linear however they round.
  const bool is_log = low > 0 && high / low > 100 * (1 + 1e-9);
  if (!is_integer)
    return Space(Domain(RealRange{.low = low, .high = high, .step = 0, .log = is_log}));
  return read_node({{is_log ? "lograndint" : "randint", {std::ceil(low), std::floor(high) + 1}}},
                   place);
}

}  // namespace

std::vector<Mutation> read_mutations(Options& options, const Problem& problem) {
  MutationReader reader(problem.space,
                        [](Json& list, const std::string& /*path*/, const std::string& place) {
                          return as_choice(list, place);
                        });
  return reader.read(options, "hyperparam_mutations", R"({"lr": {"loguniform": [1e-5, 1e-1]}})");
}

std::vector<Mutation> read_bounds(Options& options, const Problem& problem,
                                  std::vector<std::string>& warnings) {
  MutationReader reader(problem.space, [&](Json& list, const std::string& path,
                                           const std::string& place) {
    const auto is_number = [](const Json& item) { return item.is_number(); };
    if (!std::ranges::all_of(list, is_number)) return as_choice(list, place);
    if (list.size() != 2)
      reject_value(place, R"([low, high], or {"choice": […]} for a list of values)", list);
    if (list[0] > list[1]) {
      std::swap(list[0], list[1]);
      warnings.push_back(
          fmt::format("{}: the bounds are written high then low, and are read as {}.", place,
                      to_excerpt(list)));
    }
    const Space* own = problem.space.find(path);
    const bool may_be_a_count = own != nullptr
                                    ? is_whole_constant(*own) && may_bound_a_count(list)
                                    : may_bound_a_count(list) && list[0] >= 1 &&
                                          (list[1].is_number_integer() || list[1] >= 1000);
    if (may_be_a_count && list[0] != list[1] && problem.is_new) {
      reject_config(
          place,
          fmt::format(
              R"(these bounds would give fractions. For integers write {{"randint": [{0}, {2}]}}, and for reals {{"uniform": [{0}, {1}]}}.)",
              list[0].get<double>(), list[1].get<double>(), list[1].get<double>() + 1));
    }
    return as_range(list, own != nullptr && has_integers(*own, list), place);
  });
  return reader.read(options, "hyperparam_bounds", R"({"lr": [1e-5, 1e-1]})");
}

}  // namespace tune
