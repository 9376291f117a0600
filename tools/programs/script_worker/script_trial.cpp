#include "tools/programs/script_worker/script_trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tools/programs/script_worker/last_words.hpp"
#include "tools/programs/script_worker/script_process.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/script/command_template.hpp"
#include "tune/execution/script/joined_reader.hpp"

namespace tune {

ScriptTrial::ScriptTrial(const ScriptSpec& script, Trial& trial)
    : script_(&script), trial_(&trial), attempt_(&detail::attempt_of(trial)) {
  if (!script.has_checkpoint_dir) return;
  state_.emplace(trial.dir(), attempt_->id().number, trial.checkpoint());
  if (script.has_until) stretches_.emplace(script.counter, attempt_->brought_notes());
}

void ScriptTrial::run() {
  try {
    for (bool is_first = true; !attempt_->latest_proceed().is_at_limit; is_first = false) {
      if (!is_first) state_.value().unshare();
      if (!run_once()) break;
    }
  } catch (const AmbiguousOutput& error) {
    throw worker::StopsRun(error.what());
  } catch (const worker::Halted&) {
    add_findings();
    throw;
  }
  add_findings();
}

bool ScriptTrial::run_once() {
  const std::int64_t before = trial_->iteration();
  const std::int64_t until = attempt_->latest_proceed().until.value_or(0);
  run_process(stretches_ ? stretches_->begin(until - before) : until);
  if (const auto last = stretches_ ? stretches_->take_last() : std::nullopt) {
    if (state_.value().is_empty())
      throw Error("the script exited at {until}, but had saved nothing in {checkpoint_dir}.");
    report(*last, state_as_checkpoint());
    return true;
  }
  if (trial_->iteration() == 0) {
    if (!attempt_->start().is_metric_optional) throw Error(describe_silence());
    // A state can be saved only with a result.
    const bool has_state = state_ && !state_->is_empty();
    report({.metrics = Json::object()},
           has_state ? std::optional(state_as_checkpoint()) : std::nullopt);
    return false;
  }
  if (stretches_) stretches_->check_early_end();
  if (state_ && trial_->iteration() > before && !state_->is_empty())
    attempt_->close_with(state_as_checkpoint());
  return false;
}

void ScriptTrial::run_process(std::int64_t until) {
  std::vector<std::string> words = command(until);
  JoinedReader reader(*script_, words, trial_->config().json());
  words.insert(words.begin(), script_->wrapper.begin(), script_->wrapper.end());
  ScriptProcess process(words, environment(), script_->is_foreground);
  const auto report_results = [&] {
    while (const auto result = reader.next()) {
      for (const ScannedLine& due :
           stretches_ ? stretches_->take(*result, reader.first()) : std::vector{*result})
        report(due);
    }
  };
  LastWords last_words;
  for (auto lines = process.next_lines(); !lines.empty(); lines = process.next_lines()) {
    for (const OutputLine& line : lines) {
      if (reader.take(line)) last_words = {};
      last_words.add(line.text);
    }
    report_results();
  }
  const auto failure = process.failure();
  reader.finish(!failure);
  report_results();
  if (failure) throw Error("the script " + *failure + last_words.text() + config_notice_);
  if (!stretches_) return;
  for (const ScannedLine& due :
       stretches_->on_exit(reader.first(), attempt_->start().is_metric_optional))
    report(due);
}

std::vector<std::string> ScriptTrial::command(std::int64_t until) const {
  Json values{{"trial_dir", trial_->dir()},
              {"trial_id", trial_->id()},
              {"trial_seed", trial_->seed()},
              {"until", until}};
  if (state_) values["checkpoint_dir"] = state_->path();
  values.update(trial_->config().json());
  std::vector<std::string> words = fill_in(*script_, values);
  const auto has_zero = [](const std::string& word) {
    return word.find('\0') != std::string::npos;
  };
  if (words.empty() || std::ranges::any_of(words, has_zero))
    throw Error("with this config the script's command is empty, or holds a zero byte.");
  return words;
}

std::map<std::string, std::string> ScriptTrial::environment() {
  // Linux allows 128 KiB for a variable. What stands there instead is no JSON, so that a script
  // which reads it fails, and does not go on with its defaults.
  constexpr std::size_t longest = 131'000;
  std::string config = to_text(trial_->config().json());
  if (config.size() > longest) {
    const std::filesystem::path file = trial_->dir() / "tune_config.json";
    write_file(file, config);
    config = fmt::format("The config is too long for TUNE_CONFIG. It is in {}", file.string());
    config_notice_ = '\n' + config;
  }
  return {{"TUNE_CONFIG", config},
          {"TUNE_TRIAL_DIR", trial_->dir()},
          {"TUNE_TRIAL_ID", std::to_string(trial_->id())},
          {"TUNE_TRIAL_SEED", std::to_string(trial_->seed())},
          {"PYTHONUNBUFFERED", "1"},
          // Or rich would wrap its lines at 80 columns.
          {"COLUMNS", "300"},
          {"LINES", "50"},
          {"TERM", "dumb"},
          {"PAGER", "cat"}};
}

void ScriptTrial::report(const ScannedLine& result,
                         std::optional<worker::OwnCheckpoint> checkpoint) {
  if (!result.has_metric()) {
    attempt_->report({.metrics = result.metrics}, std::move(checkpoint));
    return;
  }
  const SpeltNumber& number = result.readings.front().number;
  attempt_->report({.metrics = result.metrics,
                    .line = printable(result.text, 300),
                    .unit = number.unit,
                    .comma = number.comma},
                   std::move(checkpoint));
}

void ScriptTrial::add_findings() {
  protocol::Finished& finished = attempt_->finished_message();
  finished.changed_files = watch_.changed_files();
  if (const auto warning = stretches_ ? stretches_->warning() : std::nullopt)
    finished.warnings.emplace()[warning->topic] = warning->text;
}

worker::OwnCheckpoint ScriptTrial::state_as_checkpoint() const {
  return {.path = state_.value().path(),
          .sharing = worker::Sharing::link,
          .notes = stretches_ ? stretches_->notes() : Json()};
}

std::string ScriptTrial::describe_silence() const {
  if (stretches_ && attempt_->start().checkpoint && attempt_->brought_notes().is_null()) {
    return "the script printed no result up to {until}. tune did not save the state that `restore` "
           "names, and so takes it to be at iteration 0.";
  }
  const std::string name = printable(script_->metric);
  const std::string with_counter =
      script_->counter ? fmt::format(R"( together with the counter "{}", or after it)",
                                     printable(*script_->counter))
                       : "";
  if (script_->pattern) {
    return fmt::format(
        R"(no line of the script's output matched "pattern" with a number for "{}"{}.)", name,
        with_counter);
  }
  return fmt::format(
      R"(no line of the script's output held "{0}"{1}, as {0}=0.5, {0}: 0.5 or in a JSON object. )"
      R"(For any other form, give a "pattern".)",
      name, with_counter);
}

}  // namespace tune
