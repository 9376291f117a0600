#include "tune/controller/metric_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

// A metric may come only now and then, or only at the end, so its absence proves little until
// trials have ended without it, or a name just like it keeps coming.
constexpr std::int64_t results_before_warning = 20;
constexpr std::int64_t results_with_misspelling = 100;
constexpr std::int64_t ends_without_metric = 3;
constexpr std::size_t most_names = 200;

// Null counts: the name is right, and the value may come later.
bool has(const Result& result, const std::string& name) {
  const Json* value = find_path(result.metrics, name);
  return result.number(name) || (value != nullptr && value->is_null());
}

}  // namespace

std::optional<std::string> find_bad_metric(const Result& result, const Objective& objective) {
  const Json* value = find_path(result.metrics, objective.metric);
  if (value == nullptr || value->is_null() || objective.score(result)) return std::nullopt;
  return fmt::format(R"(gave {} for the metric "{}", which must be one number.)",
                     to_excerpt(*value), printable(objective.metric));
}

MetricCheck::MetricCheck(const Experiment& experiment, const ExperimentState& state)
    : metric_(experiment.problem.objective.metric),
      needs_scored_results_(experiment.problem.scheduler.stops_early ||
                            !experiment.problem.scheduler.mutations.empty() ||
                            experiment.patience != countless) {
  if (experiment.purpose != Purpose::retrain) awaited_.emplace(metric_, Awaited{.key = "metric"});
  for (const std::string& name : experiment.problem.scheduler.metrics)
    awaited_.emplace(name, Awaited{.key = "scheduler"});
  for (const StopCondition& condition : experiment.stop)
    awaited_.emplace(condition.metric, Awaited{.key = "stop"});
  for (const TrialState& trial : state.trials()) {
    had_earlier_ends_ |= trial.end_reason && !trial.has_provisional_end();
    for (const auto& result : {trial.reported.last, trial.reported.scored}) {
      if (result) note_names(*result);
    }
    if (trial.summary) note_summary(*trial.summary);
  }
}

void MetricCheck::note_summary(const Result& summary) {
  is_metric_returned_ |= has(summary, metric_);
  if (!needs_scored_results_) note_names(summary);
}

void MetricCheck::note_names(const Result& result) {
  std::erase_if(awaited_, [&](const auto& entry) { return has(result, entry.first); });
  if (awaited_.empty()) return;
  const std::size_t known = reported_.size();
  for (const auto& leaf : leaves(result.metrics)) {
    if (reported_.size() < most_names) reported_.insert(leaf.first);
  }
  if (reported_.size() == known) return;
  for (auto& [name, awaited] : awaited_)
    awaited.looks_misspelt = is_misspelling(name, {reported_.begin(), reported_.end()});
}

std::vector<std::string> MetricCheck::note_result(const Result& result) {
  ++results_;
  note_names(result);
  std::vector<std::string> warnings;
  for (auto& [name, awaited] : awaited_) {
    if ((awaited.looks_misspelt || results_ >= results_before_warning) &&
        !std::exchange(awaited.is_warned_of, true)) {
      warnings.push_back("so far, " + describe_missing(name));
    }
  }
  return warnings;
}

std::optional<std::string> MetricCheck::missing_name(bool is_run_over) const {
  for (const auto& [name, awaited] : awaited_) {
    if (!is_certainly_missing(awaited, is_run_over)) continue;
    if (name == metric_ && is_metric_returned_) {
      return fmt::format(
          "metric: the trainable returns \"{}\" only at its end, so no trial can be stopped early "
          "or cloned by it. Report it along the way too, or use the scheduler \"fifo\".",
          printable(metric_));
    }
    if (name == metric_ && results_ == 0 && ends_ == 0) {
      return fmt::format(
          "metric: the trials have ended without \"{}\", and are not run again. Correct it with "
          "--set metric=NAME, or begin anew with another --dir.",
          printable(metric_));
    }
    return fmt::format(
        "{}: {} If it does come, but late, report it as null until then.{}", awaited.key,
        describe_missing(name),
        awaited.key == "scheduler" ? " To correct it, begin anew with another --dir." : "");
  }
  return std::nullopt;
}

bool MetricCheck::is_certainly_missing(const Awaited& awaited, bool is_run_over) const {
  // A `stop` name such as "diverged" may rightly never come.
  if (awaited.key == "stop" && (!awaited.looks_misspelt || results_ == 0)) return false;
  if (is_run_over) return ends_ > 0 || (had_earlier_ends_ && results_ == 0);
  if (!awaited.looks_misspelt) return ends_ >= ends_without_metric;
  return ends_ > 0 || results_ >= results_with_misspelling;
}

std::string MetricCheck::describe_missing(const std::string& name) const {
  const std::vector<std::string> names(reported_.begin(), reported_.end());
  std::string text =
      fmt::format("no trial has reported a number for \"{}\". The names reported are: {}.",
                  printable(name), names.empty() ? "none" : quoted_list(names));
  if (reported_.contains(name)) return text + " Its value is no number.";
  if (nearest(name, names)) text += ' ' + suggestion(name, names);
  return text;
}

}  // namespace tune
