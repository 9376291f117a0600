#include "tune/views/report/best_so_far.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace tune {

Json records_of(const ExperimentState& state, const History<TimedValue>& history) {
  const Objective& objective = state.objective();
  const double sign = objective.maximise ? 1 : -1;
  const auto winner = state.best();
  const bool needs_complete =
      objective.scope == Scope::last && winner && winner->trial->is_complete();
  std::vector<std::pair<TimedValue, TrialId>> rising;
  for (const TrialState& trial : state.trials()) {
    const Result* ranked = state.ranked_result(trial);
    if (ranked == nullptr || (needs_complete && !trial.is_complete())) continue;
    const auto& points = history.rows_of(trial.id);
    if (objective.scope == Scope::last || state.has_scored_summary(trial)) {
      rising.emplace_back(points.back(), trial.id).first.value =
          ranked->number(objective.metric).value();
      continue;
    }
    for (double best = -HUGE_VAL; const TimedValue& point : points) {
      if (!std::isfinite(point.value) || sign * point.value <= best) continue;
      best = sign * point.value;
      rising.emplace_back(point, trial.id);
    }
  }
  std::ranges::stable_sort(rising, {}, [](const auto& entry) {
    return std::pair(entry.first.elapsed_s, entry.first.iterations);
  });
  Json records = Json::array();
  for (double best = -HUGE_VAL; const auto& [point, trial] : rising) {
    if (sign * point.value <= best) continue;
    best = sign * point.value;
    records.push_back({{"seconds", point.elapsed_s},
                       {"iterations", point.iterations},
                       {"value", point.value},
                       {"trial", trial.value}});
  }
  return records;
}

}  // namespace tune
