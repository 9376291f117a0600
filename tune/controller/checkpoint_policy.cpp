#include "tune/controller/checkpoint_policy.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tune/core/inheritance.hpp"

namespace tune {
namespace {

constexpr double period_s = 60;
constexpr double affordable_fraction = 0.05;

// Nothing for a result that cannot be the best.
std::optional<double> finite_score(const Result& result, const Objective& objective) {
  const auto score = objective.score(result);
  return score && !std::isnan(*score) ? score : std::nullopt;
}

bool may_go_on(const TrialState& trial) {
  return trial.status != TrialStatus::terminated || trial.end_reason == EndReason::time_budget;
}

}  // namespace

// By default an unfinished trial keeps a spare, to fall back on if its latest is damaged.
CheckpointPolicy::CheckpointPolicy(const CheckpointSettings& settings)
    : settings_(settings),
      keep_unfinished_(std::max<std::int64_t>(settings.num_to_keep.value_or(2), 1)),
      keep_finished_(settings.num_to_keep.value_or(1)),
      results_(settings.keep_best.value_or(1)),
      finals_(settings.keep_best.value_or(1)) {}

bool CheckpointPolicy::wants_save(const TrialState& trial, Occasion occasion,
                                  const Objective& objective) const {
  const Result* result = trial.progress.last.get();
  const Result* saved =
      trial.checkpoints.empty() ? nullptr : trial.checkpoints.back().progress.last.get();
  if (result == nullptr || result == saved) return false;
  if (occasion == Occasion::needed) return true;

  const double unsaved_s = result->time_total_s - (saved != nullptr ? saved->time_total_s : 0);
  const bool is_due =
      settings_.frequency
          ? *settings_.frequency > 0 && result->iteration % *settings_.frequency == 0
          : unsaved_s >= std::max(period_s, last_save_s_ / affordable_fraction);
  const bool is_asked_for = is_due || (occasion == Occasion::ending && settings_.at_end);
  if (is_asked_for && (occasion == Occasion::going_on || keep_finished_ > 0)) return true;

  const auto score = finite_score(*result, objective);
  if (!score) return false;
  const CheckpointName name{.trial = trial.id, .id = trial.next_checkpoint};
  // Where only some results have a score, any evaluation may turn out to be the last.
  const bool may_be_final = occasion == Occasion::ending || trial.progress.has_unscored;
  return results_.admits(name, *score) ||
         (objective.scope == Scope::last && may_be_final && finals_.admits(name, *score));
}

std::set<CheckpointName> CheckpointPolicy::surplus(const TrialState& trial,
                                                   const ExperimentState& state,
                                                   const Scheduler& scheduler) {
  std::set<CheckpointName> names = std::exchange(spared_, {});
  for (const Checkpoint& checkpoint : trial.checkpoints)
    names.insert({.trial = trial.id, .id = checkpoint.id});
  // A new checkpoint may have pushed another trial's out of the best.
  for (const Leaderboard* board : {&results_, &finals_}) {
    if (const auto name = board->runner_up()) names.insert(*name);
  }
  std::erase_if(names, [&](CheckpointName name) { return is_needed(name, state); });
  if (names.empty()) return names;

  for (const CheckpointName& name : scheduler.pinned(state)) spared_.insert(names.extract(name));
  // A donor's checkpoint is pinned until its clone has saved one of its own.
  for (const TrialId id : clones_) {
    const TrialState& clone = state.trial(id);
    const auto source = state.restore_point(clone).checkpoint;
    if (source && may_go_on(clone)) spared_.insert(names.extract(*source));
  }
  return names;
}

void CheckpointPolicy::on_checkpoint_committed(const CheckpointCommitted& fact,
                                               const ExperimentState& state) {
  const CheckpointName name{.trial = fact.trial, .id = fact.checkpoint};
  const TrialState& trial = state.trial(fact.trial);
  if (const auto score = finite_score(*trial.progress.last, state.objective()))
    results_.add(name, *score);
  rank_final(trial, state);
}

void CheckpointPolicy::on_checkpoint_dropped(const CheckpointDropped& fact,
                                             const ExperimentState& /*state*/) {
  const CheckpointName name{.trial = fact.trial, .id = fact.checkpoint};
  results_.remove(name);
  finals_.remove(name);
  spared_.erase(name);
}

void CheckpointPolicy::on_trial_exploited(const TrialExploited& fact,
                                          const ExperimentState& /*state*/) {
  clones_.insert(fact.trial);
}

void CheckpointPolicy::on_trial_ended(const TrialEnded& fact, const ExperimentState& state) {
  rank_final(state.trial(fact.trial), state);
}

void CheckpointPolicy::on_trial_reopened(const TrialReopened& fact, const ExperimentState& state) {
  for (const Checkpoint& checkpoint : state.trial(fact.trial).checkpoints)
    finals_.remove({.trial = fact.trial, .id = checkpoint.id});
}

void CheckpointPolicy::rank_final(const TrialState& trial, const ExperimentState& state) {
  const Result* result = trial.is_complete() ? state.ranked_result(trial) : nullptr;
  if (result == nullptr ||
      (state.objective().scope != Scope::last && result != trial.summary.get()))
    return;
  if (const Checkpoint* saved = trial.checkpoint_at(result->iteration))
    finals_.add({.trial = trial.id, .id = saved->id}, state.objective().score(*result).value());
}

std::int64_t CheckpointPolicy::own_allowance(const TrialState& trial) const {
  if (!trial.has_ended()) return keep_unfinished_;
  return std::max<std::int64_t>(keep_finished_, may_go_on(trial) ? 1 : 0);
}

bool CheckpointPolicy::is_needed(CheckpointName name, const ExperimentState& state) const {
  const TrialState& trial = state.trial(name.trial);
  const auto newer = trial.checkpoints.end() -
                     std::ranges::upper_bound(trial.checkpoints, name.id, {}, &Checkpoint::id);
  if (newer < own_allowance(trial) || results_.keeps(name) || finals_.keeps(name)) return true;
  return state.objective().scope == Scope::last && settings_.keep_best != 0 && !trial.has_ended() &&
         state.find(name)->progress.last == trial.progress.scored;
}

}  // namespace tune
