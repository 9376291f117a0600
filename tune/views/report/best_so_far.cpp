#include "tune/views/report/best_so_far.hpp"

#include <algorithm>

namespace tune {

std::vector<std::pair<TimedValue, TrialId>> arrivals_of(const ExperimentState& state,
                                                        const History<TimedValue>& history) {
  const Objective& objective = state.objective();
  const auto winner = state.leader();
  const bool needs_complete = objective.ranks_by_last() && winner && winner->trial->is_complete();
  std::vector<std::pair<TimedValue, TrialId>> rising;
  for (const TrialState& trial : state.trials()) {
    const Result* ranked = state.ranked_result(trial);
    if (ranked == nullptr || (needs_complete && !trial.is_complete())) continue;
    const auto& points = history.rows_of(trial.id);
    if (objective.ranks_by_last() || state.has_scored_summary(trial)) {
      TimedValue point(*ranked, state);
      point.elapsed_s = points.back().elapsed_s;
      point.iterations = points.back().iterations;
      if (point.rating.is_feasible()) rising.emplace_back(point, trial.id);
      continue;
    }
    for (Rating last; const TimedValue& point : points) {
      if (!point.rating.is_feasible() || last.covers(point.rating)) continue;
      last = point.rating;
      rising.emplace_back(point, trial.id);
    }
  }
  std::ranges::stable_sort(rising, {}, [](const auto& entry) {
    return std::pair(entry.first.elapsed_s, entry.first.iterations);
  });
  return rising;
}

Json records_of(const ExperimentState& state, const History<TimedValue>& history) {
  Json records = Json::array();
  if (state.objective().has_several()) return records;
  for (Rating best; const auto& [point, trial] : arrivals_of(state, history)) {
    if (!point.rating.precedes(best)) continue;
    best = point.rating;
    records.push_back({{"seconds", point.elapsed_s},
                       {"iterations", point.iterations},
                       {"value", point.value},
                       {"trial", trial.value}});
  }
  return records;
}

}  // namespace tune
