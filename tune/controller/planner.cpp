#include "tune/controller/planner.hpp"

#include <fmt/format.h>

#include <utility>

#include "tune/core/text.hpp"

namespace tune {
namespace {

[[noreturn]] void reject_action(TrialId trial) {
  throw Error(fmt::format("the scheduler acts on trial {}, which it does not hold.", trial));
}

}  // namespace

void Planner::queue_existing_trials() {
  for (const TrialState& trial : store_->state().trials()) {
    if (!trial.has_ended() || trial.end_reason == EndReason::passed_over)
      offer_to_scheduler(trial.id);
    if (!trial.has_ended()) queue_->add(trial.id);
  }
}

void Planner::offer_to_scheduler(TrialId trial) {
  const ExperimentState& state = store_->state();
  const TrialState& offered = state.trial(trial);
  // Only the code after its loop is left to run.
  if (offered.is_at_limit && offered.checkpoint_at(offered.iteration()) != nullptr) return;
  if (experiment_->scheduler->hold(offered, state)) queue_->hold(trial);
}

bool Planner::create_trial() {
  if (is_waiting_ || !can_create()) return false;
  if (queue_->has_active() && !experiment_->scheduler->admits_new_trial(store_->state()))
    return false;
  const TrialId trial{std::ssize(store_->state().trials())};
  Suggestion suggestion = experiment_->searcher->suggest(trial, store_->state());
  if (auto* config = std::get_if<Config>(&suggestion)) {
    if (!config->json().is_object()) throw Error("the searcher's config is not an object.");
    complete(trial, std::move(*config), nullptr, [this, trial](Config whole) {
      store_->record(TrialCreated{.trial = trial, .config = std::move(whole)});
      queue_->add(trial);
    });
  } else if (auto* again = std::get_if<TrainAgain>(&suggestion)) {
    store_->record(TrialCreated{
        .trial = trial, .config = std::move(again->config), .rerun = std::move(again->rerun)});
    queue_->add(trial);
  } else if (std::holds_alternative<Exhausted>(suggestion)) {
    is_search_exhausted_ = true;
    if (experiment_->purpose == Purpose::search) {
      callbacks_.warn(
          fmt::format("the search space is spent after {}.", counted(trial.value, "trial")));
    }
    run_scheduler_actions();
  } else if (const auto* compute = std::get_if<Compute>(&suggestion)) {
    perform(*compute);
  } else if (queue_->has_active() || queue_->has_waiting()) {
    return false;
  } else {
    unblock_searcher();
  }
  return true;
}

bool Planner::pass_over_held_trials() {
  bool has_ended_any = false;
  for (const TrialId trial : queue_->held()) {
    if (store_->state().trial(trial).has_ended()) continue;
    recorder_->record_end({.trial = trial, .reason = EndReason::passed_over});
    has_ended_any = true;
  }
  return has_ended_any;
}

void Planner::reopen_trials_cut_by_budget() {
  for (const TrialState& trial : store_->state().trials()) {
    if (trial.status != TrialStatus::terminated || trial.end_reason != EndReason::iteration_budget)
      continue;
    store_->record(TrialReopened{trial.id});
    queue_->add(trial.id);
  }
}

bool Planner::can_create() const {
  return !is_search_exhausted_ && std::ssize(store_->state().trials()) < experiment_->max_trials;
}

void Planner::run_scheduler_actions(bool is_searcher_waiting) {
  while (!queue_->held().empty() && !is_waiting_) {
    const bool is_settled =
        !queue_->has_active() && !queue_->has_waiting() && (is_searcher_waiting || !can_create());
    const auto action = experiment_->scheduler->act(store_->state(), is_settled);
    if (!action) return;
    std::visit([this](const auto& each) { this->perform(each); }, *action);
  }
}

// The searcher waits although nothing runs, so it can only be waiting for the held trials.
void Planner::unblock_searcher() {
  run_scheduler_actions(true);
  if (!queue_->has_waiting() && !is_waiting_ && !pass_over_held_trials())
    throw Error("the searcher waits for results, but no trial is running.");
}

void Planner::complete(TrialId trial, Config draft, const Config* donors,
                       std::function<void(Config)> use) {
  if (!driver_->completes_configs()) {
    use(std::move(draft));
    return;
  }
  is_waiting_ = true;
  driver_->ask_for_config(trial, draft, donors,
                          [this, use = std::move(use)](std::optional<Config> config) {
                            is_waiting_ = false;
                            if (!callbacks_.is_running()) return;
                            if (config) use(std::move(*config));
                            callbacks_.on_computed();
                          });
}

void Planner::perform(const Wake& wake) {
  if (wake.trials.empty()) throw Error("the scheduler wakes no trial.");
  for (const TrialId trial : wake.trials) {
    if (!queue_->wake(trial)) reject_action(trial);
  }
  store_->record(TrialsWoken{wake.trials});
}

void Planner::perform(const Exploit& exploit) {
  if (!queue_->held().contains(exploit.trial)) reject_action(exploit.trial);
  if (!exploit.config.json().is_object()) throw Error("the scheduler's config is not an object.");
  const ExperimentState& state = store_->state();
  const Checkpoint* source = state.find(exploit.source);
  if (source == nullptr) throw Error("the scheduler exploits a checkpoint that does not exist.");
  const Config& donors =
      state.trial(exploit.source.trial).config_at(source->progress.last->iteration);
  complete(exploit.trial, exploit.config, &donors, [this, exploit](Config whole) {
    // It may have turned out damaged meanwhile. The scheduler is then asked again.
    if (store_->state().find(exploit.source) == nullptr) return;
    store_->record(TrialExploited{.trial = exploit.trial,
                                  .donor = exploit.source.trial,
                                  .checkpoint = exploit.source.id,
                                  .config = std::move(whole)});
  });
}

void Planner::perform(const Compute& compute) {
  is_waiting_ = true;
  loop_->in_background(compute.work, [this] {
    is_waiting_ = false;
    callbacks_.on_computed();
  });
}

}  // namespace tune
