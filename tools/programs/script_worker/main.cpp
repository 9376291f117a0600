// The worker for {"script": […]}: it runs the script for each trial, and reports what that prints.
// tune starts it with one argument: {"script": […], "drawn": […], "metric": …, "pattern": …}.

#include <fmt/format.h>

#include <algorithm>

#include "tools/programs/script_worker/script_process.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/pool/error_text.hpp"
#include "tune/execution/script/command_template.hpp"
#include "tune/execution/script/result_scanner.hpp"
#include "tune/worker.hpp"

namespace {

using tune::Json;

// What a script printed last. The line that names a GPU error or a full disk is kept too, since
// advice or a logger's farewell often follows it.
class LastWords {
 public:
  void add(std::string_view line) {
    last_ = line;
    if (const auto symptom = tune::classify_error(line); symptom > symptom_) {
      symptom_ = symptom;
      cause_ = line;
    }
  }

  [[nodiscard]] std::string text() const {
    std::string text = last_.empty() ? "" : ", after: " + tune::printable(last_);
    if (!cause_.empty() && tune::classify_error(text) != symptom_)
      text += "\nIt had printed: " + tune::printable(cause_, 20'000);
    return text;
  }

 private:
  std::string last_;
  std::string cause_;
  tune::Symptom symptom_ = tune::Symptom::none;
};

class Script {
 public:
  explicit Script(const Json& description)
      : words_(description.at("script")),
        drawn_(description.value("drawn", std::set<std::string>())),
        metric_(description.at("metric")),
        has_pattern_(description.contains("pattern")),
        scanner_(metric_, has_pattern_ ? std::optional<std::string>(description.at("pattern"))
                                       : std::nullopt) {}

  void operator()(tune::Trial& trial) const {
    Json values{{"trial_dir", trial.dir()}, {"trial_id", trial.id()}, {"trial_seed", trial.seed()}};
    values.update(trial.config().json());
    const std::vector<std::string> command = tune::fill_in(words_, values, drawn_);
    const auto has_zero = [](const std::string& word) {
      return word.find('\0') != std::string::npos;
    };
    if (command.empty() || std::ranges::any_of(command, has_zero)) {
      throw tune::Error("with this config the script's command is empty, or holds a zero byte.");
    }
    tune::ScriptProcess process(command, {{"TUNE_CONFIG", tune::to_text(trial.config().json())},
                                          {"TUNE_TRIAL_DIR", trial.dir()},
                                          {"TUNE_TRIAL_ID", std::to_string(trial.id())},
                                          {"TUNE_TRIAL_SEED", std::to_string(trial.seed())},
                                          {"PYTHONUNBUFFERED", "1"},
                                          {"TERM", "dumb"},
                                          {"PAGER", "cat"}});
    LastWords last_words;
    while (const auto line = process.next_line()) {
      auto metrics = scanner_.scan(*line);
      if (metrics) last_words = {};
      last_words.add(*line);
      if (metrics) trial.report(std::move(*metrics));
    }
    if (const auto failure = process.failure())
      throw tune::Error("the script " + *failure + last_words.text());
    if (trial.iteration() == 0) {
      const std::string name = tune::printable(metric_);
      if (has_pattern_) {
        throw tune::Error(fmt::format(
            R"(no line of the script's output matched "pattern" with a number for "{}".)", name));
      }
      throw tune::Error(fmt::format(
          R"(no line of the script's output held "{0}", as {0}=0.5, {0}: 0.5 or in a JSON object. )"
          R"(For any other form, give a "pattern".)",
          name));
    }
  }

 private:
  std::vector<std::string> words_;
  std::set<std::string> drawn_;
  std::string metric_;
  bool has_pattern_;
  tune::ResultScanner scanner_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw tune::Error("this runs scripts for tune, which starts it.");
  return tune::serve(argc, argv, {{"script", Script(tune::parse_json(argv[1]))}});
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
