#include "tune/core/objective.hpp"

#include <algorithm>
#include <limits>

#include "tune/core/error.hpp"

namespace tune {
namespace {

template <class ValueOf>
std::optional<Rating> rating_of(const Objective& objective, const ValueOf& value_of) {
  bool is_whole = true;
  bool is_finite = true;
  const auto read = [&](const std::string& metric) {
    const std::optional<double> value = value_of(metric);
    is_whole &= value.has_value();
    is_finite &= std::isfinite(value.value_or(0));
    return value.value_or(0);
  };
  Rating rating{.scores = {(objective.maximise ? 1 : -1) * read(objective.metric)}};
  for (const Goal& goal : objective.further_goals)
    rating.scores.at(rating.objectives++) = (goal.maximise ? 1 : -1) * read(goal.metric);
  for (const Constraint& constraint : objective.constraints)
    rating.violation += std::max(0.0, -constraint.slack(read(constraint.metric)));
  rating.violation = std::min(rating.violation, std::numeric_limits<double>::max());
  if (!is_finite) return Rating();
  return is_whole ? std::optional(rating) : std::nullopt;
}

Json as_list(const Json& value) { return value.is_array() ? value : Json::array({value}); }

}  // namespace

Objective Objective::from_config(const Json& config) try {
  const Json metrics = as_list(config.at("metric"));
  const Json modes = as_list(config.at("mode"));
  Objective objective{.metric = metrics.at(0).get<std::string>(),
                      .maximise = modes.at(0) == "max",
                      .scope = config.value("scope", Json()) == "last" ? Scope::last : Scope::all};
  for (std::size_t i = 1; i < std::min(metrics.size(), most_objectives); ++i) {
    objective.further_goals.push_back(
        {.metric = metrics[i].get<std::string>(), .maximise = modes.at(i) == "max"});
  }
  const Json constraints = config.value("constraints", Json());
  for (const auto& constraint : constraints.items()) {
    for (const auto& side : constraint.value().items()) {
      objective.constraints.push_back({.metric = constraint.key(),
                                       .bound = side.value().get<double>(),
                                       .is_upper_bound = side.key() == "below"});
    }
  }
  return objective;
} catch (const Json::exception&) {
  throw Error(R"(its config has no valid "metric", "mode" or "constraints")");
}

std::vector<Goal> Objective::goals() const {
  std::vector<Goal> all = further_goals;
  all.insert(all.begin(), {.metric = metric, .maximise = maximise});
  return all;
}

std::vector<std::string> Objective::metrics() const {
  std::vector<std::string> names{metric};
  for (const Goal& goal : further_goals) names.push_back(goal.metric);
  for (const Constraint& constraint : constraints) {
    if (std::ranges::count(names, constraint.metric) == 0) names.push_back(constraint.metric);
  }
  return names;
}

std::optional<double> Objective::score(const Result& result) const {
  const auto value = result.number(metric);
  if (!value) return std::nullopt;
  if (!std::isfinite(*value)) return NAN;
  return maximise ? *value : -*value;
}

std::optional<Rating> Objective::rate(const Result& result) const {
  return rating_of(*this, [&](const std::string& name) { return result.number(name); });
}

Rating Objective::rate(std::span<const double> values) const {
  const std::vector<std::string> names = metrics();
  const auto value_of = [&](const std::string& name) {
    return std::optional(values[std::ranges::find(names, name) - names.begin()]);
  };
  return rating_of(*this, value_of).value_or(Rating());
}

bool Objective::beats(const Result& result, const Result* rival) const {
  const auto theirs = rival != nullptr ? rate(*rival) : std::nullopt;
  return rate(result).value_or(Rating()).precedes(theirs.value_or(Rating()));
}

}  // namespace tune
