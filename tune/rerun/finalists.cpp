#include "tune/rerun/finalists.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tune/core/record.hpp"

namespace tune {
namespace {

// A clean-up that fails after a budget has ended the run leaves it unfinished too.
bool has_failed(const TrialState& run) {
  return run.status == TrialStatus::error && !run.is_complete();
}

// Never the best of its results: more luck would go into it.
const Result* final_result(const TrialState& run, const ExperimentState& state) {
  const Result* result = summary_of_rerun(run, state);
  if (result == nullptr) result = run.reported.scored.get();
  return result != nullptr && state.objective().beats(*result, nullptr) ? result : nullptr;
}

Averages averages_of(const std::vector<const Result*>& results, const Objective& objective) {
  Averages averages;
  std::vector<double> means;
  for (const std::string& metric : objective.metrics()) {
    std::vector<double> values;
    values.reserve(results.size());
    for (const Result* result : results) values.push_back(result->number(metric).value());
    means.push_back(averages.estimates.emplace_back(estimate_of(values)).mean.value_or(NAN));
  }
  averages.rating = objective.rate(means);
  for (const Result* result : results) averages.breaches += objective.is_broken_by(*result) ? 1 : 0;
  return averages;
}

}  // namespace

Finalists Finalists::from_json(Json json) {
  FieldReader field(std::move(json));
  Finalists finalists;
  std::vector<Json> entries;
  field("finalists", entries);
  field("top", finalists.top);
  field("seeds", finalists.seeds);
  field("first_id", finalists.first_id);
  field.flag("named", finalists.are_named);
  if (entries.empty() || finalists.seeds < 1 || finalists.seeds > 10'000)
    throw Error("it needs a finalist, and from 1 to 10,000 seeds");
  for (Json& entry : entries) {
    finalists.search_scores.push_back(as_number(entry.value("score", Json())).value_or(NAN));
    finalists.reruns.push_back(Rerun::from_json(std::move(entry)));
  }
  return finalists;
}

Json Finalists::json() const {
  Json entries = Json::array();
  for (std::size_t index = 0; index < reruns.size(); ++index)
    entries.emplace_back(reruns[index].json())["score"] = from_number(search_scores[index]);
  return {{"finalists", std::move(entries)},
          {"top", top},
          {"seeds", seeds},
          {"first_id", first_id},
          {"named", are_named}};
}

std::optional<std::size_t> Finalists::find(const Rerun& rerun) const {
  const auto is_same_part = [](const Rerun::Part& one, const Rerun::Part& other) {
    return one.trial == other.trial && one.from == other.from && one.to == other.to &&
           one.config.json() == other.config.json();
  };
  const auto found = std::ranges::find_if(reruns, [&](const Rerun& each) {
    return each.is_to_end == rerun.is_to_end &&
           std::ranges::equal(each.schedule, rerun.schedule, is_same_part);
  });
  if (found == reruns.end()) return std::nullopt;
  return found - reruns.begin();
}

Finalists::Runs Finalists::runs_in(const ExperimentState& state) const {
  Runs runs(reruns.size(), std::vector<const TrialState*>(seeds));
  for (const TrialState& trial : state.trials()) {
    if (!trial.rerun || trial.end_reason == EndReason::scheduler) continue;
    const auto finalist = find(*trial.rerun);
    const std::int64_t seed = trial.rerun->seed.value_or(seeds);
    if (finalist && seed < seeds) runs[*finalist][seed] = &trial;
  }
  return runs;
}

Race Finalists::race_in(const ExperimentState& state) const {
  const Objective& objective = state.objective();
  std::vector<Scores> scores;
  std::vector<Averages> averages;
  for (const auto& of_finalist : runs_in(state)) {
    Scores& ended = scores.emplace_back();
    std::vector<const Result*> results;
    for (const TrialState* run : of_finalist) {
      if (run == nullptr || !run->has_ended()) break;
      if (run->has_provisional_end() && !has_failed(*run)) break;
      if (has_failed(*run)) {
        ended.emplace_back();
      } else if (const Result* result = final_result(*run, state)) {
        ended.push_back(objective.score(*results.emplace_back(result)));
      } else {
        ended.emplace_back(NAN);
      }
    }
    if (objective.is_tradeoff()) averages.push_back(averages_of(results, objective));
  }
  return race(scores, seeds, averages);
}

}  // namespace tune
