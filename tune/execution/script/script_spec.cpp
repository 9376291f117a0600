#include "tune/execution/script/script_spec.hpp"

#include "tune/core/json_text.hpp"

namespace tune {

std::string ScriptSpec::to_argument() const {
  Json json{{"words", words},         {"names", names},
            {"drawn", drawn},         {"flags", flags},
            {"metric", metric},       {"has_checkpoint_dir", has_checkpoint_dir},
            {"has_until", has_until}, {"is_foreground", is_foreground},
            {"wrapper", wrapper},     {"further_metrics", further_metrics}};
  if (pattern) json["pattern"] = *pattern;
  if (counter) json["counter"] = *counter;
  return to_text(json);
}

ScriptSpec ScriptSpec::from_argument(std::string_view argument) {
  const Json json = parse_json(argument);
  ScriptSpec spec{.words = json.at("words"),
                  .names = json.at("names"),
                  .drawn = json.at("drawn"),
                  .flags = json.at("flags"),
                  .metric = json.at("metric"),
                  .further_metrics = json.at("further_metrics"),
                  .has_checkpoint_dir = json.at("has_checkpoint_dir"),
                  .has_until = json.at("has_until"),
                  .is_foreground = json.at("is_foreground"),
                  .wrapper = json.at("wrapper")};
  if (json.contains("pattern")) spec.pattern = json.at("pattern").get<std::string>();
  if (json.contains("counter")) spec.counter = json.at("counter").get<std::string>();
  return spec;
}

}  // namespace tune
