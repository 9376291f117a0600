#include "tune/controller/checkpoint_policy.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace tune {
namespace {

constexpr double period_s = 60;
constexpr double affordable_fraction = 0.05;
// So that a run too short for any fraction of it to pay for a save still has its best result saved.
constexpr double free_saving_s = 0.25;

// Lower is better. Nothing for a result that cannot be the best.
std::optional<double> loss_of(const Result& result, const Objective& objective) {
  const auto score = objective.score(result);
  return score && !std::isnan(*score) ? std::optional(-*score) : std::nullopt;
}

}  // namespace

// By default an unfinished trial keeps a spare, to fall back on if its latest is damaged.
CheckpointPolicy::CheckpointPolicy(const CheckpointSettings& settings)
    : settings_(settings),
      keep_best_(settings.keep_best.value_or(1)),
      keep_unfinished_(std::max<std::int64_t>(settings.num_to_keep.value_or(2), 1)),
      keep_finished_(settings.num_to_keep.value_or(settings.keep_best.value_or(0) > 0 ? 0 : 1)) {}

bool CheckpointPolicy::wants_save(const TrialState& trial, Occasion occasion,
                                  const Objective& objective) const {
  const Result* result = trial.progress.last.get();
  const Result* saved =
      trial.checkpoints.empty() ? nullptr : trial.checkpoints.back().progress.last.get();
  if (result == nullptr || result == saved) return false;
  if (occasion == Occasion::pausing) return true;

  const double unsaved_s = result->time_total_s - (saved != nullptr ? saved->time_total_s : 0);
  const bool is_due =
      settings_.frequency
          ? *settings_.frequency > 0 && result->iteration % *settings_.frequency == 0
          : unsaved_s >= std::max(period_s, last_save_s_ / affordable_fraction);
  const bool is_asked_for = is_due || (occasion == Occasion::ending && settings_.at_end);
  if (is_asked_for && (occasion == Occasion::going_on || keep_finished_ > 0)) return true;

  const auto loss = loss_of(*result, objective);
  if (!loss || !is_among_best({*loss, {trial.id, trial.next_checkpoint}})) return false;
  return is_asked_for || settings_.keep_best ||
         saving_s_ + last_save_s_ <= free_saving_s + (affordable_fraction * training_s_);
}

void CheckpointPolicy::count_saving(double seconds) {
  saving_s_ += seconds;
  last_save_s_ = seconds;
}

std::set<CheckpointPolicy::Name> CheckpointPolicy::surplus(const TrialState& trial,
                                                           const ExperimentState& state) const {
  std::set<Name> names;
  for (const Checkpoint& checkpoint : trial.checkpoints) {
    if (!is_needed(trial, checkpoint.id)) names.emplace(trial.id, checkpoint.id);
  }
  // A new checkpoint may have pushed another trial's out of the best.
  if (std::ssize(ranking_) > keep_best_) {
    const Name runner_up = std::next(ranking_.begin(), keep_best_)->second;
    if (!is_needed(state.trial(runner_up.first), runner_up.second)) names.insert(runner_up);
  }
  return names;
}

void CheckpointPolicy::on_checkpoint_committed(const CheckpointCommitted& fact,
                                               const ExperimentState& state) {
  const Name name{fact.trial, fact.checkpoint};
  if (const auto loss = loss_of(*state.trial(fact.trial).progress.last, state.objective())) {
    losses_[name] = *loss;
    ranking_.emplace(*loss, name);
  }
}

void CheckpointPolicy::on_checkpoint_dropped(const CheckpointDropped& fact,
                                             const ExperimentState& /*state*/) {
  if (const auto entry = losses_.extract({fact.trial, fact.checkpoint})) {
    ranking_.erase({entry.mapped(), entry.key()});
  }
}

bool CheckpointPolicy::is_among_best(const Rank& rank) const {
  if (std::ssize(ranking_) < keep_best_) return true;
  return keep_best_ > 0 && rank <= *std::next(ranking_.begin(), keep_best_ - 1);
}

std::int64_t CheckpointPolicy::own_allowance(const TrialState& trial) const {
  const bool has_ended = trial.status == TrialStatus::terminated;
  if (!has_ended && trial.status != TrialStatus::error) return keep_unfinished_;
  const bool may_go_on = !has_ended || trial.end_reason == EndReason::time_budget;
  return std::max<std::int64_t>(keep_finished_, may_go_on ? 1 : 0);
}

bool CheckpointPolicy::is_needed(const TrialState& trial, CheckpointId checkpoint) const {
  const auto newer = trial.checkpoints.end() -
                     std::ranges::upper_bound(trial.checkpoints, checkpoint, {}, &Checkpoint::id);
  if (newer < own_allowance(trial)) return true;
  const auto loss = losses_.find({trial.id, checkpoint});
  return loss != losses_.end() && is_among_best({loss->second, loss->first});
}

}  // namespace tune
