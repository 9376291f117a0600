#include "tune/config/script_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "tune/core/text.hpp"
#include "tune/execution/script/command_template.hpp"
#include "tune/execution/script/result_scanner.hpp"
#include "tune/execution/script/spelt_number.hpp"

namespace tune {
namespace {

using Visit = std::function<void(const std::string& path, const Space& part)>;

// Visits every part of a space, in every option of each choice.
void walk(const Space& space, const std::string& path, const Visit& visit) {
  if (!path.empty()) visit(path, space);
  const std::string prefix = path.empty() ? "" : path + '/';
  if (const auto* object = std::get_if<Space::Object>(&space.node())) {
    for (std::size_t at = 0; at < object->keys.size(); ++at)
      walk(object->members[at], prefix + object->keys[at], visit);
  } else if (const auto* list = std::get_if<Space::List>(&space.node())) {
    for (std::size_t at = 0; at < list->members.size(); ++at)
      walk(list->members[at], prefix + std::to_string(at), visit);
  } else if (const auto* choice = std::get_if<Space::Choice>(&space.node())) {
    for (const Space& option : choice->options) walk(option, path, visit);
  }
}

// A constant may be a list or an object, whose items have paths too.
bool has_path(const Space& space, const std::string& name) {
  bool is_found = false;
  walk(space, "", [&](const std::string& path, const Space& part) {
    const auto* constant = std::get_if<Space::Constant>(&part.node());
    is_found |=
        path == name || (constant != nullptr && name.starts_with(path + '/') &&
                         find_path(constant->value, name.substr(path.size() + 1)) != nullptr);
  });
  return is_found;
}

void note_flags(const std::string& path, const Json& value, ScriptSpec& script) {
  if (value.is_object()) {
    for (const auto& [inner, leaf] : leaves(value))
      note_flags(fmt::format("{}/{}", path, inner), *leaf, script);
  }
  const std::string text = value.is_string() ? value.get<std::string>() : "";
  if (text.starts_with('-') && !leading_number(text)) script.flags.insert(path);
}

void check_placeholders(const std::string& word, const ScriptSpec& script, const std::string& place,
                        const Space& space) {
  std::vector<std::string> known = keys_of(leaves(space.sample(0, Random(0))));
  for (const std::string& name : known) {
    const std::size_t at = word.find('{' + name + ':');
    if (at == std::string::npos || (at > 0 && word[at - 1] == '$') ||
        script.names.contains(word.substr(at + 1, word.find('}', at) - at - 1)))
      continue;
    reject_config(place, fmt::format("{{{}}} takes no format.", printable(name)));
  }
  known.insert(known.end(), trial_placeholders.begin(), trial_placeholders.end());
  int lists = 0;
  for (const Placeholder& placeholder : placeholders_in(word, script.names)) {
    const std::string& name = placeholder.name;
    if (placeholder.is_spread && ++lists > 1)
      reject_config(place, fmt::format("{} spreads two lists.", printable(word)));
    if (has_path(space, name) || std::ranges::count(trial_placeholders, name) > 0) continue;
    reject_config(
        place,
        fmt::format("{{{0}}} is not in param_space. {1} For those very braces, write {{{{{0}}}}}.",
                    printable(name), suggestion(name, known)));
  }
}

// The worker checks each trial too, so a rare option that these samples miss is only found later.
void check_absences(const ScriptSpec& script, const Options& options, const Space& space) {
  constexpr std::int64_t samples = 200;
  const auto has_several = [&](const std::string& word) {
    return placeholders_in(word, script.names).size() > 1;
  };
  if (std::ranges::none_of(script.words, has_several)) return;
  try {
    for (std::int64_t at = 0; at < samples; ++at) {
      Json values = Json::object();
      for (const char* name : trial_placeholders) values[name] = "";
      values.update(space.sample(at % space.grid_size(), Random(at)));
      fill_in(script, values);
    }
  } catch (const Error& error) {
    options.fail("script", error.what());
  }
}

}  // namespace

ScriptSpec read_script_spec(std::vector<std::string> words, Options& options,
                            const Problem& problem) {
  ScriptSpec script{.words = std::move(words),
                    .metric = problem.objective.metric,
                    .pattern = options.text("pattern"),
                    .counter = options.text("iteration")};
  for (const std::string& name : problem.objective.metrics()) {
    // The controller keeps its own counts.
    if (name != script.metric && !Result().number(name)) script.further_metrics.push_back(name);
  }
  walk(problem.space, "", [&](const std::string& path, const Space& part) {
    const auto is_named = [&](const std::string& text) {
      return std::ranges::any_of(script.words, [&](const std::string& word) {
        return word.find('{' + text) != std::string::npos;
      });
    };
    if (is_named(path)) script.names.insert(path);
    if (const auto* constant = std::get_if<Space::Constant>(&part.node()))
      note_flags(path, constant->value, script);
    const bool is_passed = is_named(path) || is_named(path.substr(0, path.rfind('/')) + "...");
    if (is_passed && std::holds_alternative<Domain>(part.node())) script.drawn.insert(path);
  });
  for (const std::string& word : script.words) {
    check_placeholders(word, script, options.place_of("script"), problem.space);
    for (const Placeholder& placeholder : placeholders_in(word, script.names)) {
      // A parameter of the same name comes first.
      if (script.names.contains(placeholder.name)) continue;
      script.has_until |= placeholder.name == "until";
      script.has_checkpoint_dir |= placeholder.name == "checkpoint_dir";
    }
  }
  check_absences(script, options, problem.space);
  if (script.counter == script.metric)
    options.fail("iteration", "the metric cannot be the counter.");
  try {
    std::ignore = ResultScanner(script.metric, script.pattern, script.counter);
  } catch (const Error& error) {
    options.fail("pattern", error.what());
  }
  return script;
}

bool passes_parameter(const ScriptSpec& script, const std::string& path) {
  const auto covers = [&](const Placeholder& each) {
    return (each.name + '/').starts_with(path + '/') || path.starts_with(each.name + '/');
  };
  return std::ranges::any_of(script.words, [&](const std::string& word) {
    return std::ranges::any_of(placeholders_in(word, script.names), covers);
  });
}

std::vector<std::string> find_unpassed_parameters(const ScriptSpec& script, const Space& space) {
  std::set<std::string> unpassed;
  walk(space, "", [&](const std::string& path, const Space& part) {
    const auto* choice = std::get_if<Space::Choice>(&part.node());
    const bool is_searched = std::holds_alternative<Domain>(part.node()) ||
                             (choice != nullptr && choice->options.size() > 1);
    if (is_searched && !passes_parameter(script, path)) unpassed.insert(path);
  });
  return {unpassed.begin(), unpassed.end()};
}

}  // namespace tune
