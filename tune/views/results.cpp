#include "tune/views/results.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "tune/core/lineage.hpp"
#include "tune/views/front.hpp"
#include "tune/views/history.hpp"
#include "tune/views/snapshot.hpp"
#include "tune/views/winners.hpp"

namespace tune {
namespace {

struct WholeResult : Result {
  WholeResult(const Result& result, const ExperimentState& /*state*/) : Result(result) {}
};

SavedResult saved_result(const Moment& moment, const Snapshot& snapshot) {
  const auto stretches = lineage(moment, snapshot.state);
  return {.trial = moment.trial->id.value,
          .config = moment.config(),
          .metrics = moment.result->metrics,
          .training_iteration = moment.result->iteration,
          .checkpoint = checkpoint_on_disk(moment, snapshot.dir),
          .schedule = stretches.size() > 1 ? schedule_as_json(stretches) : Json::array()};
}

TrialResult trial_result(const TrialState& trial, const Snapshot& snapshot) {
  TrialResult result{.id = trial.id.value,
                     .status = snapshot.status_of(trial),
                     .config = trial.config,
                     .training_iteration = trial.result_count(),
                     .summary = trial.summary ? trial.summary->metrics : Json(),
                     .end_reason = trial.end_reason,
                     .error = trial.error};
  if (const auto& last = trial.reported.last) {
    result.metrics = last->metrics;
    result.time_total_s = last->time_total_s;
  }
  if (!trial.checkpoints.empty())
    result.checkpoint = snapshot.dir.checkpoint(trial.id, trial.checkpoints.back().id);
  return result;
}

}  // namespace

SavedResult Results::best(std::optional<Scope> scope) const {
  if (has_front(snapshot_->state))
    throw UsageError("with several objectives there is no one best result. Use front().");
  return saved_result(expect_top(snapshot_->state, 1, scope).front(), *snapshot_);
}

std::vector<SavedResult> Results::top(std::int64_t count, std::optional<Scope> scope) const {
  return saved(top_of(snapshot_->state, count, scope));
}

std::vector<SavedResult> Results::front(std::optional<Scope> scope) const {
  return has_front(snapshot_->state) ? saved(pareto_front(snapshot_->state, scope)) : top(1, scope);
}

std::vector<SavedResult> Results::saved(const std::vector<Moment>& moments) const {
  std::vector<SavedResult> results;
  std::ranges::transform(moments, std::back_inserter(results),
                         [this](const Moment& each) { return saved_result(each, *snapshot_); });
  return results;
}

Results open(const std::filesystem::path& dir) {
  History<WholeResult> history;
  Results results;
  results.snapshot_ = std::make_shared<Snapshot>(read_snapshot(ExperimentDir(dir), &history));
  results.dir = results.snapshot_->dir.root();
  results.trials = trials_of(*results.snapshot_);
  for (TrialResult& trial : results.trials) {
    const auto& rows = history.rows_of({trial.id});
    trial.curve.assign(rows.begin(), rows.end());
  }
  return results;
}

std::vector<TrialResult> trials_of(const Snapshot& snapshot) {
  std::vector<TrialResult> trials;
  trials.reserve(snapshot.state.trials().size());
  for (const TrialState& trial : snapshot.state.trials())
    trials.push_back(trial_result(trial, snapshot));
  const ExperimentState& state = snapshot.state;
  for (std::int64_t rank = 0; const auto& [each, result] : best_first(state)) {
    if (result == nullptr) break;
    TrialResult& trial = trials[each->id.value];
    trial.feasible = !state.objective().is_broken_by(*result);
    if (!*trial.feasible) continue;
    trial.score = result->number(state.objective().metric);
    trial.rank = ++rank;
  }
  if (has_front(state)) {
    for (const Moment& each : pareto_front(state)) trials[each.trial->id.value].on_front = true;
  }
  return trials;
}

}  // namespace tune
