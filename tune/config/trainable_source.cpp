#include "tune/config/trainable_source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tune/config/script_reader.hpp"
#include "tune/core/default_python.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/script/command_template.hpp"

namespace tune {
namespace {

constexpr const char* forms =
    R"({"python": "train.py:train"}, {"script": ["./train.sh", "{lr}"]} or {"command": ["./my_worker"]})";

// Numbers too are words, as in ["--epochs", 10].
std::vector<std::string> read_words(const Json& list, const std::string& place,
                                    std::string_view example) {
  const auto is_word = [](const Json& word) {
    return word.is_number() ||
           (word.is_string() && word.get_ref<const std::string&>().find('\0') == std::string::npos);
  };
  if (!list.is_array() || list.empty() || !std::ranges::all_of(list, is_word)) {
    reject_value(place, fmt::format("a list of strings, such as {}", example), list);
  }
  std::vector<std::string> words;
  for (const Json& word : list)
    words.push_back(word.is_string() ? word.get<std::string>() : to_text(word));
  return words;
}

std::string installed(const Registry& registry, const char* file, const Options& options,
                      const std::string& key) {
  if (registry.installation.empty())
    options.fail(key, "this program has not called Registry::use_installation.");
  return registry.installation / file;
}

TrainableSource read_built_in(const Options& config, const std::string& name,
                              const Registry& registry) {
  const auto found = registry.trainables.find(name);
  if (found != registry.trainables.end()) {
    const auto& [path, arguments] = found->second;
    TrainableSource source{.command = arguments, .name = name};
    source.command.insert(source.command.begin(), path);
    source.is_registered = path.parent_path() != registry.installation / "libexec/tune";
    return source;
  }
  constexpr std::array with_libtorch{"fashion_mlp", "ppo", "ddpg", "sac"};
  if (!registry.installation.empty() && std::ranges::count(with_libtorch, name) > 0) {
    config.fail("trainable",
                fmt::format("{} needs libtorch, which this installation lacks. To get it, clone "
                            "tune's repository, run tools/setup there, and use its build/bin/tune.",
                            to_excerpt(name)));
  }
  config.fail("trainable",
              fmt::format("unknown trainable {}. {} For one of your own, write {}.",
                          to_excerpt(name), suggestion(name, keys_of(registry.trainables)), forms));
}

TrainableSource read_command(Options& options) {
  const std::string place = options.place_of("command");
  const Json& words = options.required(
      "command", fmt::format(R"(or "python" or "script" says what to run: {})", forms));
  return {.command = read_words(words, place, R"(["./my_worker"])"),
          .name = options.text("name").value_or(""),
          .place = place};
}

TrainableSource python_worker(Options& options, const Registry& registry, const std::string& key,
                              const std::string& argument) {
  const std::string place = options.place_of("interpreter");
  const Json* given = options.raw("interpreter");
  const Json interpreter = given != nullptr ? *given : Json(default_python());
  TrainableSource source{
      .command = read_words(interpreter.is_string() ? Json::array({interpreter}) : interpreter,
                            place, R"(["python3"])"),
      .name = "",
      .place = place};
  source.command.insert(
      source.command.end(),
      {"-u", installed(registry, "share/tune/python/serve.py", options, key), argument});
  return source;
}

// The value is only the trainable's name, by which a resume tells it from another.
TrainableSource read_pickled(Options& options, const Registry& registry) {
  options.text("pickled", "");
  TrainableSource source = python_worker(options, registry, "pickled", "--pickled");
  source.is_pickled = true;
  return source;
}

TrainableSource read_python(Options& options, const Registry& registry) {
  const std::string target = options.text("python", "");
  const std::size_t colon = target.rfind(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == target.size() ||
      target.find('\0') != std::string::npos) {
    reject_value(options.place_of("python"),
                 R"(a file and a function or class in it, as in "train.py:train")", target);
  }
  TrainableSource source = python_worker(options, registry, "python", target);
  const std::string file = target.substr(0, colon);
  if (file.ends_with(".py") || file.find('/') != std::string::npos) {
    source.references.push_back(
        {.place = options.place_of("python"), .path = file, .is_program = false});
  }
  return source;
}

TrainableSource read_script(Options& options, const Registry& registry, const Problem& problem) {
  const std::string place = options.place_of("script");
  const ScriptSpec script = read_script_spec(
      read_words(*options.raw("script"), place, R"(["./train.sh", "--lr", "{lr}"])"), options,
      problem);
  TrainableSource source{.command = {installed(registry, "libexec/tune-script", options, "script"),
                                     script.to_argument()},
                         .script = script};
  if (placeholders_in(script.words.front(), script.names).empty())
    source.references.push_back({.place = place, .path = script.words.front()});
  return source;
}

}  // namespace

TrainableSource read_trainable(Options& config, const Registry& registry, const Problem& problem) {
  const Json& given = *config.raw("trainable");
  if (given.is_string()) return read_built_in(config, given.get<std::string>(), registry);
  Options options = config.nested("trainable");
  TrainableSource source;
  if (options.raw("python") != nullptr) {
    source = read_python(options, registry);
  } else if (options.has("pickled")) {
    source = read_pickled(options, registry);
  } else if (options.raw("script") != nullptr) {
    source = read_script(options, registry, problem);
  } else {
    // If no known key is there, a typo in one is more likely than a missing "command".
    if (options.raw("command") == nullptr && options.raw("name") == nullptr) options.finish();
    source = read_command(options);
  }
  config.resolve("trainable", options.finish());
  return source;
}

}  // namespace tune
