#include "tune/controller/checkpoint_policy.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "tune/core/inheritance.hpp"

namespace tune {
namespace {

constexpr double period_s = 60;
constexpr double affordable_fraction = 0.05;

// Nothing for a result that cannot be the best.
std::optional<Rating> finite_rating(const Result& result, const Objective& objective) {
  const auto rating = objective.rate(result);
  return rating && rating->is_finite() ? rating : std::nullopt;
}

bool may_go_on(const TrialState& trial) {
  return trial.status != TrialStatus::terminated || trial.has_provisional_end();
}

}  // namespace

// By default an unfinished trial keeps a spare, to fall back on if its latest is damaged.
CheckpointPolicy::CheckpointPolicy(const CheckpointSettings& settings, const Objective& objective)
    : settings_(settings),
      keep_unfinished_(std::max<std::int64_t>(settings.num_to_keep.value_or(2), 1)),
      keep_finished_(settings.num_to_keep.value_or(1)),
      results_(settings.best_to_keep(objective)),
      finals_(settings.best_to_keep(objective)),
      may_return_peaks_(objective.is_tradeoff() && settings.keep_best != 0) {}

bool CheckpointPolicy::wants_save(const TrialState& trial, Occasion occasion,
                                  const ExperimentState& state) const {
  const Result* result = trial.progress.last.get();
  const Checkpoint* latest = trial.latest_checkpoint();
  const Result* saved = latest != nullptr ? latest->progress.last.get() : nullptr;
  if (!trial.has_own_weights() || result == saved) return false;
  if (occasion == Occasion::needed) return true;

  const bool is_asked_for = is_due(*result, saved, occasion == Occasion::brought) ||
                            (occasion == Occasion::ending && settings_.at_end);
  if (is_asked_for && (occasion != Occasion::ending || keep_finished_ > 0)) return true;

  if (is_unrated_peak(*result, trial, state)) return true;
  const auto rating = finite_rating(*result, state.objective());
  if (!rating) return false;
  const CheckpointName name{.trial = trial.id, .id = trial.next_checkpoint};
  const bool may_be_final =
      state.objective().ranks_by_last() || trial.progress.last == trial.progress.best;
  return results_.admits(name, *rating) || (are_leads_provisional(state.objective()) &&
                                            may_be_final && finals_.admits(name, *rating));
}

// A trainable that brings checkpoints has already chosen how often to save, and may never bring one
// at a multiple of `frequency`.
bool CheckpointPolicy::is_due(const Result& result, const Result* saved, bool is_brought) const {
  if (!settings_.frequency) {
    const double unsaved_s = result.time_total_s - (saved != nullptr ? saved->time_total_s : 0);
    return is_brought || unsaved_s >= std::max(period_s, last_save_s_ / affordable_fraction);
  }
  const std::int64_t frequency = *settings_.frequency;
  if (frequency == 0) return false;
  if (!is_brought) return result.iteration % frequency == 0;
  return result.iteration / frequency > (saved != nullptr ? saved->iteration : 0) / frequency;
}

// We learn whether the summary holds the metric, and wins, only after the last chance to save. So
// save in any case.
bool CheckpointPolicy::wants_save_after_loop(const TrialState& trial, bool can_save_result,
                                             const ExperimentState& state) const {
  return settings_.keep_best != 0 && trial.has_own_weights() &&
         (trial.is_at_limit || !can_save_result || !wants_save(trial, Occasion::ending, state));
}

std::set<CheckpointName> CheckpointPolicy::surplus(const TrialState& trial,
                                                   const ExperimentState& state,
                                                   const Scheduler& scheduler) {
  std::set<CheckpointName> names = std::exchange(to_recheck_, {});
  // Where all are kept, a trial may have thousands.
  const bool has_room = std::ssize(trial.checkpoints) <= own_allowance(trial);
  for (const Checkpoint& checkpoint : trial.checkpoints) {
    if (!has_room || checkpoint.is_after_loop)
      names.insert({.trial = trial.id, .id = checkpoint.id});
  }
  std::erase_if(names, [&](CheckpointName name) { return is_needed(name, state); });
  if (names.empty()) return names;

  for (const CheckpointName& name : scheduler.pinned(state))
    to_recheck_.insert(names.extract(name));
  // A donor's checkpoint is pinned until its clone has saved one of its own.
  for (const TrialId id : clones_) {
    const TrialState& clone = state.trial(id);
    const auto source = state.restore_point(clone).checkpoint;
    if (source && may_go_on(clone)) to_recheck_.insert(names.extract(*source));
  }
  return names;
}

void CheckpointPolicy::on_checkpoint_committed(const CheckpointCommitted& fact,
                                               const ExperimentState& state) {
  const TrialState& trial = state.trial(fact.trial);
  if (trial.has_ended()) {
    rank(trial, state);
  } else {
    enter(results_, {.trial = &trial, .result = trial.progress.last.get()}, state.objective());
  }
}

void CheckpointPolicy::on_checkpoint_dropped(const CheckpointDropped& fact,
                                             const ExperimentState& /*state*/) {
  const CheckpointName name{.trial = fact.trial, .id = fact.checkpoint};
  withdraw(name);
  to_recheck_.erase(name);
}

void CheckpointPolicy::on_trial_exploited(const TrialExploited& fact,
                                          const ExperimentState& /*state*/) {
  clones_.insert(fact.trial);
}

void CheckpointPolicy::on_trial_ended(const TrialEnded& fact, const ExperimentState& state) {
  const TrialState& trial = state.trial(fact.trial);
  has_scored_summaries_ |= state.has_scored_summary(trial);
  if (trial.is_complete() && state.ranked_result(trial) != nullptr) {
    const bool is_scored = state.has_scored_summary(trial);
    has_returned_a_peak_ |= is_scored && !state.has_final_summary(trial);
    if (!is_scored || trial.has_borrowed_score || trial.progress.peak != trial.progress.measured)
      may_return_peaks_ &= has_returned_a_peak_;
  }
  rank(trial, state);
}

void CheckpointPolicy::on_trial_started(const TrialStarted& fact, const ExperimentState& state) {
  rank(state.trial(fact.trial), state);
}

void CheckpointPolicy::on_attempt_failed(const AttemptFailed& fact, const ExperimentState& state) {
  rank(state.trial(fact.trial), state);
}

void CheckpointPolicy::rank(const TrialState& trial, const ExperimentState& state) {
  const Objective& objective = state.objective();
  const bool is_by_summary = trial.has_ended() && state.has_scored_summary(trial);
  std::vector<const Result*> results;
  for (const Checkpoint& checkpoint : trial.checkpoints) {
    withdraw({.trial = trial.id, .id = checkpoint.id});
    results.push_back(checkpoint.progress.last.get());
  }
  if (is_by_summary) results = {trial.summary.get()};
  for (const Result* result : results) {
    const Moment moment{.trial = &trial, .result = result};
    enter(results_, moment, objective);
    const bool is_by_last = objective.ranks_by_last();
    if (trial.has_ended() && (!is_by_last || result == state.ranked_result(trial)))
      enter(finals_, moment, objective, is_by_last && !trial.is_complete());
  }
}

void CheckpointPolicy::enter(Leaderboard& board, Moment moment, const Objective& objective,
                             bool is_demoted) {
  const Checkpoint* checkpoint = moment.checkpoint();
  const auto rating = finite_rating(*moment.result, objective);
  if (checkpoint == nullptr || !rating) return;
  recheck(board.add({.trial = moment.trial->id, .id = checkpoint->id}, *rating, is_demoted));
}

void CheckpointPolicy::withdraw(CheckpointName name) {
  recheck(results_.remove(name));
  recheck(finals_.remove(name));
}

bool CheckpointPolicy::is_unrated_peak(const Result& result, const TrialState& trial,
                                       const ExperimentState& state) const {
  return may_return_peaks_ && &result == trial.progress.peak.get() &&
         !state.objective().rate(result);
}

std::int64_t CheckpointPolicy::own_allowance(const TrialState& trial) const {
  if (!trial.has_ended()) return keep_unfinished_;
  return std::max<std::int64_t>(keep_finished_, may_go_on(trial) ? 1 : 0);
}

bool CheckpointPolicy::is_within_allowance(const Checkpoint& checkpoint,
                                           const TrialState& trial) const {
  const auto goes_first = [&](const Checkpoint& rival) {
    const auto& by = settings_.keep_by;
    if (rival.is_after_loop) return false;
    if (by && by->beats(*rival.progress.last, checkpoint.progress.last.get())) return true;
    return rival.id > checkpoint.id &&
           !(by && by->beats(*checkpoint.progress.last, rival.progress.last.get()));
  };
  const std::int64_t allowance = own_allowance(trial);
  return (allowance > 0 && &checkpoint == trial.latest_checkpoint()) ||
         std::ranges::count_if(trial.checkpoints, goes_first) < allowance;
}

bool CheckpointPolicy::is_needed(CheckpointName name, const ExperimentState& state) const {
  const TrialState& trial = state.trial(name.trial);
  if (results_.keeps(name) || finals_.keeps(name)) return true;
  const Checkpoint* checkpoint = state.find(name);
  if (!checkpoint->is_after_loop && is_within_allowance(*checkpoint, trial)) return true;
  // An unfinished trial also keeps the checkpoints that could yet turn out to be the best.
  if (trial.has_ended() || settings_.keep_best == 0) return false;
  if (trial.summary && trial.checkpoint_of(*trial.summary) == checkpoint) return true;
  if (checkpoint->is_after_loop) return checkpoint == &trial.checkpoints.back();
  const auto& saved = checkpoint->progress.last;
  if (is_unrated_peak(*saved, trial, state)) return true;
  if (!are_leads_provisional(state.objective())) return false;
  // Under scope "last" too, a summary may repeat the trial's best score.
  return saved == trial.progress.best ||
         (state.objective().ranks_by_last() && saved == trial.progress.scored);
}

}  // namespace tune
