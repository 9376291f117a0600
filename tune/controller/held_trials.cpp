// The controller's part between a trial's attempts, when the scheduler may hold it.

#include <fmt/format.h>

#include <utility>

#include "tune/controller/tune_controller.hpp"

namespace tune {
namespace {

[[noreturn]] void reject_action(TrialId trial) {
  throw Error(fmt::format("the scheduler acts on trial {}, which it does not hold.", trial));
}

}  // namespace

void TuneController::offer_to_scheduler(TrialId trial) {
  const ExperimentState& state = store_->state();
  const TrialState& offered = state.trial(trial);
  // Only the code after its loop is left to run.
  if (offered.is_at_limit && offered.checkpoint_at(offered.iteration()) != nullptr) return;
  if (experiment_->scheduler->hold(offered, state)) held_.insert(trial);
}

// A retry keeps its place at the head of the line.
void TuneController::retire(Attempt& attempt) {
  const TrialState& trial = trial_of(attempt);
  if (!trial.has_ended() && !held_.contains(trial.id)) {
    const bool was_paused = std::holds_alternative<Pause>(attempt.verdict);
    waiting_.insert(was_paused ? waiting_.end() : waiting_.begin(), trial.id);
  }
  attempts_.erase(trial.id);
}

void TuneController::consult_scheduler(bool is_searcher_waiting) {
  while (!held_.empty() && !is_computing_) {
    const bool is_settled =
        attempts_.empty() && (is_searcher_waiting ? waiting_.empty() : !has_trials_left());
    const auto action = experiment_->scheduler->act(store_->state(), is_settled);
    if (!action) return;
    std::visit([this](const auto& each) { this->perform(each); }, *action);
  }
}

// Nothing runs, and the searcher waits: so it can only be for trials that the scheduler holds.
void TuneController::settle_for_searcher() {
  if (held_.empty()) throw Error("the searcher waits for results, but no trial is running.");
  consult_scheduler(true);
  if (waiting_.empty() && !is_computing_) pass_over_held();
}

void TuneController::perform(const Wake& wake) {
  if (wake.trials.empty()) throw Error("the scheduler wakes no trial.");
  for (const TrialId trial : wake.trials) {
    if (held_.erase(trial) == 0) reject_action(trial);
    // One that is still cleaning up joins the line when it retires.
    if (!attempts_.contains(trial)) waiting_.push_back(trial);
  }
  store_->record(TrialsWoken{wake.trials});
}

void TuneController::perform(const Exploit& exploit) {
  if (!held_.contains(exploit.trial)) reject_action(exploit.trial);
  if (!exploit.config.json().is_object()) throw Error("the scheduler's config is not an object.");
  store_->record(TrialExploited{.trial = exploit.trial,
                                .donor = exploit.source.trial,
                                .checkpoint = exploit.source.id,
                                .config = exploit.config});
}

void TuneController::perform(const Compute& compute) {
  is_computing_ = true;
  loop_->in_background(compute.work, [this] {
    is_computing_ = false;
    advance();
  });
}

void TuneController::pass_over_held() {
  for (const TrialId trial : std::exchange(held_, {})) {
    if (store_->state().trial(trial).has_ended()) continue;
    end_trial({.trial = trial, .reason = EndReason::passed_over});
    drop_surplus(trial);
  }
}

}  // namespace tune
