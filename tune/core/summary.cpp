#include "tune/core/summary.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tune {
namespace {

// Whether the summary has a value that ranks it, and that the result lacks or has otherwise.
bool adds_to(const Result& result, const Result& summary, const Objective& objective) {
  return std::ranges::any_of(objective.metrics(), [&](const std::string& name) {
    const Json* returned = find_path(summary.metrics, name);
    const auto value = returned != nullptr ? as_number(*returned) : std::nullopt;
    return value && !is_repeat(*value, result.number(name).value_or(NAN));
  });
}

// A function may report its accuracy along the way, and return the latency that it measures at the
// end. The summary then takes what it lacks from the result that it belongs to.
void complete(Json& summary, const Result& result, const Objective& objective) {
  for (const std::string& name : objective.metrics()) {
    const Json* value = find_path(result.metrics, name);
    if (value != nullptr && find_path(summary, name) == nullptr) summary[name] = *value;
  }
}

}  // namespace

// With fewer than three digits, chance would often match.
bool is_repeat(double returned, double score) {
  if (returned == score || std::abs(returned - score) < 1e-6 * std::abs(score)) return true;
  for (int digits = 3; digits <= 10; ++digits) {
    const double scale = std::pow(10.0, digits);
    if (std::round(score * scale) / scale == returned) return true;
  }
  return false;
}

void set_summary(TrialState& trial, const Json& metrics, const Objective& objective) {
  const Progress& progress = trial.progress;
  const auto score = objective.score({.metrics = metrics});
  const auto repeats = [&](const std::shared_ptr<const Result>& result) {
    if (!result || !score) return false;
    const double earlier = objective.score(*result).value();
    const double last = objective.score(*progress.measured).value();
    return *score == earlier ? *score != last
                             : is_repeat(*score, earlier) && !is_repeat(*score, last);
  };
  const Result* earner = progress.last.get();
  trial.is_summary_a_repeat = false;
  if (repeats(progress.best) || repeats(progress.peak)) {
    earner = (repeats(progress.best) ? progress.best : progress.peak).get();
  } else if (progress.measured && repeats(progress.lineage_peak)) {
    trial.is_summary_a_repeat = progress.lineage_peak_trial != trial.id;
    if (!trial.is_summary_a_repeat) earner = progress.lineage_peak.get();
  }
  Result summary{
      .iteration = earner->iteration, .time_total_s = earner->time_total_s, .metrics = metrics};
  trial.has_borrowed_score = false;
  if (objective.is_tradeoff() && progress.measured) {
    const Result& result = earner == progress.last.get() ? *progress.measured : *earner;
    const bool adds = adds_to(result, summary, objective);
    // `return best` must not hide the other results, which may be smaller or more feasible.
    const bool is_of_best = &result == progress.peak.get() || &result == progress.best.get();
    trial.is_summary_a_repeat |= !adds && is_of_best;
    if (adds || (score && !is_of_best)) complete(summary.metrics, result, objective);
    trial.has_borrowed_score = adds && !score;
  }
  trial.summary = std::make_shared<const Result>(std::move(summary));
  trial.summary_returned_at = trial.iteration();
}

}  // namespace tune
