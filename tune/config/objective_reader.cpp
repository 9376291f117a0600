#include "tune/config/objective_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

// One word, or a list of them.
std::vector<std::string> read_words(Options& config, const std::string& key,
                                    std::string_view purpose) {
  const Json& given = config.required(key, purpose);
  if (!given.is_array()) return {config.text(key, "")};
  const auto is_word = [](const Json& each) {
    return each.is_string() && !each.get<std::string>().empty();
  };
  if (given.empty() || !std::ranges::all_of(given, is_word))
    reject_value(key, "a string, or a list of strings", given);
  return given.get<std::vector<std::string>>();
}

Json one_or_list(const std::vector<std::string>& words) {
  return words.size() == 1 ? Json(words.front()) : Json(words);
}

std::string one_of(Options& config, const std::string& key, const std::string& given,
                   const std::vector<std::string>& known) {
  std::string word = folded(given);
  if (std::ranges::count(known, word) > 0) return word;
  config.fail(key,
              fmt::format("unknown {} {}. {}", key, to_excerpt(word), suggestion(word, known)));
}

void check_goals(Options& config, const std::vector<std::string>& metrics, std::size_t modes) {
  if (metrics.size() > most_objectives) {
    config.fail(
        "metric",
        fmt::format("{} objectives are more than the {} that tune takes. With so many, "
                    "nearly every result is on the Pareto front, so nothing is ranked. Turn "
                    R"(some into "constraints".)",
                    metrics.size(), most_objectives));
  }
  for (const std::string& metric : metrics) {
    if (std::ranges::count(metrics, metric) > 1)
      config.fail("metric", fmt::format("it names {} twice.", to_excerpt(metric)));
  }
  if (modes != metrics.size()) {
    config.fail("mode", fmt::format(R"(there {} {} but {}. Give a mode for each, as in "metric": )"
                                    R"(["accuracy", "latency_ms"], "mode": ["max", "min"].)",
                                    metrics.size() == 1 ? "is" : "are",
                                    counted(metrics.size(), "metric"), counted(modes, "mode")));
  }
}

Json read_constraints(Options& config) {
  const Options options = config.nested("constraints");
  Json constraints = Json::object();
  const Json* given = config.raw("constraints");
  if (given == nullptr) return constraints;
  for (const auto& [metric, bounds] : given->get_ref<const Json::object_t&>()) {
    if (bounds.is_null()) continue;
    const Json& sides = constraints[metric] = read_sides(
        bounds, options.place_of(metric), R"({"below": NUMBER}, {"above": NUMBER} or both)");
    if (sides.size() == 2 && sides["above"] > sides["below"]) {
      options.fail(metric, fmt::format("no value is both above {} and below {}.",
                                       to_text(sides["above"]), to_text(sides["below"])));
    }
  }
  return constraints;
}

}  // namespace

Objective read_objective(Options& config) {
  const auto metrics = read_words(config, "metric", "names the reported value to optimise");
  auto modes = read_words(config, "mode", R"(says whether the metric should be "max" or "min")");
  for (std::string& mode : modes) mode = one_of(config, "mode", mode, {"max", "min"});
  check_goals(config, metrics, modes.size());
  Json resolved{{"metric", one_or_list(metrics)},
                {"mode", one_or_list(modes)},
                {"scope", one_of(config, "scope", config.text("scope", "all"), {"all", "last"})}};
  if (Json constraints = read_constraints(config); !constraints.empty())
    resolved["constraints"] = std::move(constraints);
  for (const auto& member : resolved.items()) config.resolve(member.key(), member.value());
  return Objective::from_config(resolved);
}

Objective read_goal(Options& options) {
  options.required("metric", "names the reported value to rank by");
  options.required("mode", R"(is "max" or "min")");
  return {.metric = options.text("metric", ""),
          .maximise = one_of(options, "mode", options.text("mode", ""), {"max", "min"}) == "max"};
}

Json read_sides(const Json& given, const std::string& place, std::string_view forms) {
  if (!given.is_object()) reject_value(place, forms, given);
  Options options(given, place);
  Json sides = Json::object();
  for (const char* side : {"above", "below"}) {
    if (options.number(side, at_least(-HUGE_VAL))) sides[side] = given[side];
  }
  options.finish();
  if (sides.empty()) reject_value(place, forms, given);
  return sides;
}

}  // namespace tune
