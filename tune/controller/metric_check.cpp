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

// Whether it has reported the metrics together, and not just in the first of several results. A
// model's size that is reported only there would let nothing but first epochs compete.
bool is_whole(const TrialState& trial, const ExperimentState& state) {
  const Progress& progress = trial.progress;
  if (state.has_scored_summary(trial)) return state.ranked_result(trial) != nullptr;
  if (!progress.best) return false;
  const auto is_there = [&](const std::string& name) {
    return progress.scored->number(name).has_value();
  };
  return progress.best->iteration > 1 ||
         (std::ranges::all_of(state.objective().metrics(), is_there) &&
          (progress.scored_before ||
           (trial.is_complete() && progress.scored == progress.measured)));
}

}  // namespace

std::optional<std::string> find_bad_metric(const Result& result, const Objective& objective) {
  if (objective.rate(result).value_or(Rating()).is_finite()) return std::nullopt;
  for (const std::string& name : objective.metrics()) {
    const Json* value = find_path(result.metrics, name);
    if (value == nullptr || value->is_null() || result.number(name)) continue;
    return fmt::format(R"(gave {} for the metric "{}", which must be one number.)",
                       to_excerpt(*value), printable(name));
  }
  return std::nullopt;
}

MetricCheck::MetricCheck(const Experiment& experiment, const ExperimentState& state)
    : metrics_(experiment.problem.objective.metrics()),
      has_whole_trial_(metrics_.size() == 1 || experiment.purpose != Purpose::search),
      needs_scored_results_(experiment.problem.scheduler.stops_early ||
                            !experiment.problem.scheduler.mutations.empty() ||
                            experiment.patience != countless) {
  const std::size_t goals = experiment.problem.objective.goals().size();
  for (std::size_t i = 0; i < metrics_.size() && experiment.purpose != Purpose::retrain; ++i) {
    Awaited& awaited = awaited_[metrics_[i]] = {.key = i < goals ? "metric" : "constraints"};
    awaited.is_warned_of = experiment.purpose == Purpose::confirm;  // the search has had it
  }
  for (const std::string& name : experiment.problem.scheduler.metrics)
    awaited_.emplace(name, Awaited{.key = "scheduler"});
  for (const StopCondition& condition : experiment.stop)
    awaited_.emplace(condition.metric, Awaited{.key = "stop"});
  for (const TrialState& trial : state.trials()) {
    // `stop_all` ends trials before they have had a chance to report.
    had_earlier_ends_ |=
        trial.end_reason && !trial.has_provisional_end() && trial.end_reason != EndReason::stopper;
    for (const auto& result : {trial.reported.last, trial.reported.scored}) {
      if (result) note_names(*result);
    }
    if (trial.summary) note_summary(*trial.summary);
    has_whole_trial_ = has_whole_trial_ || is_whole(trial, state);
  }
}

void MetricCheck::note_summary(const Result& summary) {
  for (const std::string& name : metrics_) {
    if (has(summary, name)) returned_.insert(name);
  }
  if (!needs_scored_results_) note_names(summary);
}

void MetricCheck::note_end(const TrialState& trial, const ExperimentState& state) {
  ++ends_;
  has_whole_trial_ = has_whole_trial_ || is_whole(trial, state);
  if (trial.is_complete() && trial.progress.peak) ++ends_with_a_score_;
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
    if (returned_.contains(name)) {
      return fmt::format(
          "{}: the trainable returns \"{}\" only at its end, so no trial can be stopped early "
          "or cloned by it. Report it along the way too, or use the scheduler \"fifo\".",
          awaited.key, printable(name));
    }
    if (std::ranges::count(metrics_, name) > 0 && results_ == 0 && ends_ == 0) {
      return fmt::format(
          "{0}: the trials have ended without \"{1}\", and are not run again. Correct it with "
          "--set {0}={2}, or begin anew with another --dir.",
          awaited.key, printable(name), metrics_.size() == 1 ? "NAME" : "JSON");
    }
    return fmt::format(
        "{}: {} If it does come, but late, report it as null until then.{}", awaited.key,
        describe_missing(name),
        awaited.key == "scheduler" ? " To correct it, begin anew with another --dir." : "");
  }
  const auto is_awaited = [&](const std::string& name) { return awaited_.contains(name); };
  if (has_whole_trial_ || ends_with_a_score_ < (is_run_over ? 1 : ends_without_metric) ||
      std::ranges::any_of(metrics_, is_awaited))
    return std::nullopt;
  return fmt::format(
      "metric: a result is ranked only if it has all of {}, and no result after a trial's first "
      "has had them together. Report them together each time, even one that does not change. "
      "Return one that is measured only at the end, in place of reporting it. Then begin anew "
      "with another --dir.",
      quoted_list(metrics_));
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
