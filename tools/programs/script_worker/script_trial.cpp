#include "tools/programs/script_worker/script_trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tools/programs/script_worker/last_words.hpp"
#include "tools/programs/script_worker/script_process.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/script/command_template.hpp"
#include "tune/execution/script/result_reader.hpp"

namespace tune {

ScriptTrial::ScriptTrial(const ScriptSpec& script, Trial& trial)
    : script_(&script), trial_(&trial), attempt_(&detail::attempt_of(trial)) {
  if (!script.has_checkpoint_dir) return;
  state_.emplace(trial.dir(), attempt_->id().number, trial.checkpoint());
  if (const Json notes = attempt_->brought_notes(); notes.is_object()) {
    age_ = notes.at("age");
    counts_from_zero_ = notes.at("counts_from_zero");
    has_run_longer_ = notes.at("has_run_longer");
    gap_ = notes.at("gap");
  }
}

void ScriptTrial::run() {
  const auto note_files = [this] { attempt_->farewell().changed_files = watch_.changed_files(); };
  try {
    for (bool is_first = true; !attempt_->outlook().is_at_limit; is_first = false) {
      if (!is_first) state_.value().unshare();
      if (!run_once()) break;
    }
  } catch (const AmbiguousOutput& error) {
    throw worker::StopsRun(error.what());
  } catch (const worker::Halted&) {
    note_files();
    throw;
  }
  note_files();
}

bool ScriptTrial::run_once() {
  const std::int64_t iteration = trial_->iteration();
  stretch_ = {.from = age_,
              .until = age_ + attempt_->outlook().until.value_or(iteration) - iteration};
  run_process();
  if (saves_at_until() && !stretch_.last) end_without_metric();
  if (trial_->iteration() == 0 && !stretch_.last) throw Error(describe_silence());
  if (!stretch_.last) {
    end_early();
    return false;
  }
  if (state_.value().is_empty())
    throw Error("the script exited at {until}, but had saved nothing in {checkpoint_dir}.");
  ++age_;
  has_run_longer_ |= stretch_.results > 1;
  report(*stretch_.last, state_as_checkpoint());
  return true;
}

void ScriptTrial::run_process() {
  std::vector<std::string> words = command();
  ResultReader reader(*script_, words, trial_->config().json());
  words.insert(words.begin(), script_->wrapper.begin(), script_->wrapper.end());
  ScriptProcess process(words, environment(), script_->is_foreground);
  const auto take_results = [&] {
    stretch_.has_counted_zero = reader.has_counted_zero();
    while (auto result = reader.next()) take(std::move(*result));
  };
  LastWords last_words;
  for (auto lines = process.next_lines(); !lines.empty(); lines = process.next_lines()) {
    for (const OutputLine& line : lines) {
      if (reader.take(line)) last_words = {};
      last_words.add(line.text);
    }
    take_results();
  }
  const auto failure = process.failure();
  reader.finish(!failure);
  stretch_.has_exited = true;
  stretch_.last_count = reader.last_count();
  take_results();
  if (failure) throw Error("the script " + *failure + last_words.text() + config_notice_);
}

std::vector<std::string> ScriptTrial::command() const {
  Json values{{"trial_dir", trial_->dir()},
              {"trial_id", trial_->id()},
              {"trial_seed", trial_->seed()},
              {"until", stretch_.until}};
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

void ScriptTrial::take(ScannedLine result) {
  const std::int64_t age = saves_at_until() ? age_at(result) : age_ + 1;
  if (age == stretch_.from) {
    if (!tells_of_resuming(result.text)) {
      warn("script_repeats",
           fmt::format(
               "started after iteration {}, the script printed that iteration again: {} If it "
               "has trained it again, its checkpoints are older than their results. Make it save "
               "at {{until}}.",
               age, printable(result.text, 300)));
    }
    return;
  }
  if (saves_at_until() && (stretch_.last || age > stretch_.until)) {
    throw Error(fmt::format(
        "the script was to go from iteration {} to {{until}}, which was {}, but printed a further "
        "result: {}\n"
        "It must go on from the state in {{checkpoint_dir}}, and stop at {{until}}.{}",
        stretch_.from, stretch_.until, printable(result.text, 300),
        script_->counter
            ? " The counter's 0 is taken for the first iteration, and not for an evaluation before "
              "it."
            : R"( If it prints the metric more than once in an iteration, name its counter in "iteration".)"));
  }
  ++stretch_.results;
  gap_ = std::max(gap_, age - age_);
  pass_to(age - 1);
  if (saves_at_until() && age == stretch_.until) {
    stretch_.last = std::move(result);
  } else {
    ++age_;
    report(result);
  }
}

// So that the trial's iterations are the script's, where it evaluates only now and then.
void ScriptTrial::pass_to(std::int64_t age) {
  for (; age_ < age; ++age_) trial_->report(Json{{script_->counter.value(), count_at(age_ + 1)}});
}

// Its counter shows that it has got to {until}, although it has not evaluated there. A script that
// scores every iteration and has printed none is only announcing that it has nothing left to do.
void ScriptTrial::end_without_metric() {
  if (age_ == 0) counts_from_zero_ = stretch_.has_counted_zero;
  const bool is_at_until = stretch_.last_count == static_cast<double>(count_at(stretch_.until));
  if (!is_at_until || (stretch_.results == 0 && gap_ == 1 && age_ >= 2)) return;
  gap_ = std::max(gap_, stretch_.until - age_ + 1);
  pass_to(stretch_.until - 1);
  stretch_.last = ScannedLine{.metrics = {{script_->counter.value(), count_at(stretch_.until)}}};
}

std::int64_t ScriptTrial::age_at(const ScannedLine& result) {
  if (!result.count) return age_ + 1;
  const std::string counter = printable(script_->counter.value());
  const auto count = as_integer(*result.count);
  if (!count) {
    throw Error(fmt::format("{{until}} counts in whole numbers, but \"{}\" does not: {}", counter,
                            printable(result.text, 300)));
  }
  if (stretch_.from == 0) find_first_count(*count);
  const std::int64_t age = *count + (counts_from_zero_ ? 1 : 0);
  if (age < stretch_.from) {
    throw Error(fmt::format(
        "the script was to go on from iteration {}, but has gone back: {}\nIt must save its state "
        "and \"{}\" in {{checkpoint_dir}} at {{until}}, and load them when it starts.",
        stretch_.from, printable(result.text, 300), counter));
  }
  return age;
}

// Whether the first iteration is counted 0 or 1 shows at the start, or else where the script stops.
void ScriptTrial::find_first_count(std::int64_t count) {
  if (stretch_.results == 0) counts_from_zero_ = count == 0 || stretch_.has_counted_zero;
  const bool is_sparse = count > age_ + 1;
  if (!counts_from_zero_ && is_sparse && stretch_.has_exited && count == stretch_.until - 1 &&
      stretch_.last_count == static_cast<double>(count))
    counts_from_zero_ = true;
  // The 0 was an evaluation before the training.
  const bool has_only_that = stretch_.until == 1 && stretch_.last;
  if (counts_from_zero_ && count == stretch_.until && (has_only_that || !stretch_.last)) {
    counts_from_zero_ = false;
    stretch_.last.reset();
  }
}

void ScriptTrial::warn(std::string topic, std::string text) {
  attempt_->farewell().warning_topic = std::move(topic);
  attempt_->farewell().warning = std::move(text);
}

void ScriptTrial::report(const ScannedLine& result, std::optional<worker::Brought> checkpoint) {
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

// A script may stop before {until} by a rule of its own. But it looks the same if it has trained
// that far, and has not printed each iteration.
void ScriptTrial::end_early() {
  if (saves_at_until()) {
    const std::string seen = fmt::format(
        "the script was to go from iteration {} to {{until}}, which was {}, but its results end at "
        "{}.",
        stretch_.from, stretch_.until, age_);
    const char* cure =
        script_->counter
            ? "print the metric for the iteration that it stops at."
            : R"(print a result for each iteration, or name its counter in "iteration".)";
    const bool has_only_single_results =
        !script_->counter && stretch_.results == 1 && !has_run_longer_;
    const bool may_have_skipped = gap_ > 1 && age_ + gap_ > stretch_.until;
    if (may_have_skipped || has_only_single_results) {
      throw Error(
          fmt::format("{} tune cannot tell whether it has stopped early. Make it {}", seen, cure));
    }
    if (age_ < 2 || (!script_->counter && !has_run_longer_)) {
      warn("script_ends_early",
           fmt::format("{} So trial {} counts as finished. If it did train that far, make it {}",
                       seen, trial_->id(), cure));
    }
  }
  if (state_ && stretch_.results > 0 && !state_->is_empty())
    attempt_->close_with(state_as_checkpoint());
}

worker::Brought ScriptTrial::state_as_checkpoint() const {
  return {.path = state_.value().path(),
          .sharing = worker::Sharing::link,
          .notes = {{"age", age_},
                    {"counts_from_zero", counts_from_zero_},
                    {"has_run_longer", has_run_longer_},
                    {"gap", gap_}}};
}

std::string ScriptTrial::describe_silence() const {
  if (saves_at_until() && trial_->start_reason() == StartReason::restored && stretch_.from == 0) {
    return fmt::format(
        "the script printed no result up to {{until}}, which was {}. tune did not save the state "
        "that "
        "`restore` names, and so takes it to be at iteration 0.",
        stretch_.until);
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
