#include "tune/controller/summary_check.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdint>
#include <utility>

#include "tune/core/text.hpp"

namespace tune {
namespace {

enum class Habit : std::uint8_t { unknown, returns_best, returns_last };

// What the function returns, going by a trial whose best and last results differ. A trial that was
// resumed can show only that it returns its best.
Habit find_habit(const ExperimentState& state) {
  Habit habit = Habit::unknown;
  for (const TrialState& trial : state.trials()) {
    if (!state.has_scored_summary(trial)) continue;
    if (trial.summary->iteration < trial.summary_returned_at) return Habit::returns_best;
    const Progress& progress = trial.progress;
    if (trial.attempts == 1 && progress.peak != progress.measured) habit = Habit::returns_last;
  }
  return habit;
}

// Such as 0, -1, 1e9 or infinity, where the trial's own scores look different.
bool looks_like_initial_value(double returned, double last) {
  const auto is_whole = [](double value) { return value == std::floor(value); };
  return returned != last && is_whole(returned) &&
         (returned == 0 || std::isinf(returned) || !is_whole(last));
}

}  // namespace

CheckedSummary check_summary(const RunningAttempt& running, Json summary,
                             const ExperimentState& state) {
  const Objective& objective = state.objective();
  const TrialState& trial = state.trial(running.id.trial);
  const Progress& progress = trial.progress;
  if (!running.has_reported && trial.summary && trial.summary_returned_at == trial.iteration())
    return {};  // it has trained no further since it returned that one
  Json* value = find_path(summary, objective.metric);
  const auto returned = value != nullptr ? as_number(*value) : std::nullopt;
  if (!objective.ranks_summaries || !returned || !progress.peak) return {.summary = summary};
  const auto metric_of = [&](const Result& result) {
    return result.number(objective.metric).value();
  };
  const double best = metric_of(*progress.peak);
  const double last = metric_of(*progress.measured);

  const auto with_warning = [&](std::string_view what, std::string_view consequence) {
    std::string text = fmt::format(
        "trial {} returned {} \"{}\" since its last resume. {} Track that variable, so that a "
        "resume restores it.",
        trial.id, what, printable(objective.metric), consequence);
    return CheckedSummary{
        .summary = summary,
        .warning = WarningRaised{.topic = "summary_restarted", .text = std::move(text)}};
  };

  if (!running.has_reported) {
    if (*returned == best || !looks_like_initial_value(*returned, last))
      return {.summary = summary};
    *value = find_habit(state) == Habit::returns_best ? Json(best) : Json();
    return with_warning("an initial value of", "It is ranked by its results instead.");
  }
  if (objective.score({.metrics = summary}) != running.peak_score ||
      progress.peak_score <= running.peak_score)
    return {.summary = summary};
  const Habit habit = *returned == last ? find_habit(state) : Habit::returns_best;
  if (habit == Habit::returns_last) return {.summary = summary};
  if (habit == Habit::unknown) {
    return with_warning(
        "what is both the last and the best",
        "An earlier result was better, which matters if it means to return its best.");
  }
  *value = best;
  return with_warning("the best", "Its best over all results is used instead.");
}

}  // namespace tune
