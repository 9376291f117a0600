#include "tune/execution/script/stretches.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tune/core/text.hpp"

namespace tune {

Stretches::Stretches(std::optional<std::string> counter, const Json& saved)
    : counter_(std::move(counter)) {
  if (!saved.is_object()) return;
  age_ = saved.at("age");
  counts_from_zero_ = saved.at("counts_from_zero");
  has_run_longer_ = saved.at("has_run_longer");
  gap_ = saved.at("gap");
}

Json Stretches::notes() const {
  return {{"age", age_},
          {"counts_from_zero", counts_from_zero_},
          {"has_run_longer", has_run_longer_},
          {"gap", gap_}};
}

std::int64_t Stretches::begin(std::int64_t iterations) {
  from_ = age_;
  results_ = 0;
  return until_ = age_ + iterations;
}

std::vector<ScannedLine> Stretches::take(ScannedLine result, const ResultReader& reader) {
  const std::int64_t age = age_at(result, reader);
  if (age == from_) {
    if (tells_of_resuming(result.text)) return {};
    warning_ = {
        .topic = "script_repeats",
        .text = fmt::format("started after iteration {}, the script printed that iteration again. "
                            "If it has trained it again, its checkpoints are older than their "
                            "results: make it save at {{until}}. The line was: {}",
                            age, printable(result.text, 300))};
    return {};
  }
  if (last_ || age > until_) {
    const char* hint =
        counter_ ? "A count of 0 is taken for an iteration too."
                 : R"(If it prints several in one iteration, name its counter in "iteration".)";
    throw Error(fmt::format(
        "the script was to go from iteration {} to {{until}}, which was {}, but printed a further "
        "result: {}\nIt must go on from the state in {{checkpoint_dir}}, and stop at {{until}}. {}",
        from_, until_, printable(result.text, 300), hint));
  }
  ++results_;
  gap_ = std::max(gap_, age - age_);
  std::vector<ScannedLine> due = pass_to(age - 1);
  if (age == until_) {
    last_ = std::move(result);
  } else {
    ++age_;
    due.push_back(std::move(result));
  }
  return due;
}

// The counter may show that it has got to {until}, although it has not evaluated there. But a
// script that scores every iteration, and has printed none, only announces that it has nothing left
// to do.
std::vector<ScannedLine> Stretches::on_exit(const ResultReader& reader, bool is_metric_optional) {
  if (last_) return {};
  if (age_ == 0) counts_from_zero_ = reader.has_counted_zero();
  const bool is_at_until = reader.last_count() == static_cast<double>(count_at(until_));
  const bool is_silent = is_metric_optional && results_ == 0;
  if (!is_silent && (!is_at_until || (results_ == 0 && gap_ == 1 && age_ >= 2))) return {};
  gap_ = std::max(gap_, until_ - age_ + 1);
  last_ = without_metric(until_);
  return pass_to(until_ - 1);
}

std::optional<ScannedLine> Stretches::take_last() {
  if (last_) {
    ++age_;
    has_run_longer_ |= results_ > 1;
  }
  return std::exchange(last_, {});
}

// A script may stop before {until} by a rule of its own. But it looks the same if it has trained
// that far, and has not printed each iteration.
void Stretches::check_early_end() {
  const std::string seen = fmt::format(
      "the script was to go from iteration {} to {{until}}, which was {}, but its results end at "
      "{}.",
      from_, until_, age_);
  const char* cure =
      counter_ ? "print the metric for the iteration that it stops at."
               : R"(print a result for each iteration, or name its counter in "iteration".)";
  const bool is_unproven = !counter_ && !has_run_longer_;
  const bool may_have_skipped = gap_ > 1 && age_ + gap_ > until_;
  if (may_have_skipped || (is_unproven && results_ == 1)) {
    throw Error(
        fmt::format("{} tune cannot tell whether it has stopped early. Make it {}", seen, cure));
  }
  if (age_ < 2 || is_unproven) {
    warning_ = {.topic = "script_ends_early",
                .text = fmt::format(
                    "{} So its trial counts as finished. If it did train that far, make it {}",
                    seen, cure)};
  }
}

std::int64_t Stretches::age_at(const ScannedLine& result, const ResultReader& reader) {
  if (!result.count) return age_ + 1;
  const std::string counter = printable(counter_.value());
  const auto count = as_integer(*result.count);
  if (!count) {
    throw Error(fmt::format("{{until}} counts in whole numbers, but \"{}\" does not: {}", counter,
                            printable(result.text, 300)));
  }
  if (from_ == 0) find_first_count(*count, reader);
  const std::int64_t age = *count + (counts_from_zero_ ? 1 : 0);
  if (age < from_) {
    throw Error(fmt::format(
        "the script was to go on from iteration {}, but has gone back: {}\nIt must save its state "
        "and \"{}\" in {{checkpoint_dir}} at {{until}}, and load them when it starts.",
        from_, printable(result.text, 300), counter));
  }
  return age;
}

// Whether the first iteration is counted 0 or 1 shows at the start, or else where the script stops.
void Stretches::find_first_count(std::int64_t count, const ResultReader& reader) {
  if (results_ == 0) counts_from_zero_ = count == 0 || reader.has_counted_zero();
  const bool is_final = reader.is_finished() && reader.last_count() == static_cast<double>(count);
  counts_from_zero_ |= is_final && count > age_ + 1 && count == until_ - 1;
  // The 0 was an evaluation before the training.
  if (counts_from_zero_ && count == until_ && (until_ == 1 || !last_)) {
    counts_from_zero_ = false;
    last_.reset();
  }
}

ScannedLine Stretches::without_metric(std::int64_t age) const {
  return {.metrics = counter_ ? Json{{*counter_, count_at(age)}} : Json::object()};
}

std::vector<ScannedLine> Stretches::pass_to(std::int64_t age) {
  std::vector<ScannedLine> passed;
  while (age_ < age) passed.push_back(without_metric(++age_));
  return passed;
}

}  // namespace tune
