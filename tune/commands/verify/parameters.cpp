#include "tune/commands/verify/parameters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "tune/commands/solo/solo_runner.hpp"
#include "tune/core/text.hpp"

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

// For each parameter to check, the config with each of its other values.
using Variations = std::map<std::string, std::vector<Config>>;

Variations variations_of(const Problem& problem, const Config& config) {
  Variations variations;
  for_each_parameter(
      problem.space, config.json(), "", [&](const std::string& path, const Space& values) {
        Json changed = config.json();
        Json* value = find_path(changed, path);
        if (value == nullptr ||
            std::ranges::count(problem.scheduler.mutations, path, &Mutation::path) > 0)
          return;
        for (const Json& other : other_values(values, *value)) {
          *value = other;
          variations[path].emplace_back(changed);
        }
      });
  return variations;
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

bool has_parameters_to_check(const Problem& problem, const Config& config) {
  return !variations_of(problem, config).empty();
}

// A parameter may act only beside some value of another, so it gets a second config to act in.
CheckOutcome check_parameters(TestRuns& runs, bool reuses) {
  const Problem& problem = runs.experiment().problem;
  const std::vector<Config>& configs = runs.configs();
  const Baseline& baseline = runs.baseline();
  const auto run = [&](const Config& config) {
    const Segment segment = runs.fresh(config);
    return (reuses ? runs.worker().run(segment) : runs.run_alone(segment)).results;
  };
  using enum Finding::Kind;
  if (!baseline.is_exact()) return {skipped, "the trainable is not deterministic."};
  const auto remove_effective = [&](Variations& variations, const Baseline& same) {
    const auto has_effect = [&](const Config& changed) {
      try {
        const Curve curve = run(changed);
        const Deviation deviation = same.deviation_of(curve);
        return curve.size() != same.reference().size() || deviation.size > 0 ||
               !deviation.aside.empty();
      } catch (const TrainableFailed&) {
        return true;
      }
    };
    std::erase_if(variations,
                  [&](const auto& entry) { return std::ranges::any_of(entry.second, has_effect); });
  };
  Variations idle = variations_of(problem, configs.front());
  remove_effective(idle, baseline);
  if (!idle.empty() && configs.size() > 1) {
    const Config& second = configs.back();
    Variations again = variations_of(problem, second);
    std::erase_if(again, [&](const auto& entry) { return !idle.contains(entry.first); });
    remove_effective(again, Baseline({run(second), run(second)}, problem.objective.metric));
    idle = std::move(again);
  }
  if (idle.empty()) return {passed, ""};
  return {
      unclear,
      fmt::format("no metric changes with {} in {}. Check that the trainable reads the config "
                  "under that name. If it acts only later, raise --steps.",
                  quoted_list(keys_of(idle)), counted(baseline.reference().size(), "iteration"))};
}

}  // namespace tune
