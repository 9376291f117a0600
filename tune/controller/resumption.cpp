#include "tune/controller/resumption.hpp"

#include <fmt/format.h>

#include "tune/core/inheritance.hpp"

namespace tune {
namespace {

// Why a trial that has ended or failed should not run any further under this config, if so.
std::optional<EndReason> reason_to_stay_ended(const TrialState& trial, const Experiment& experiment,
                                              const ExperimentState& state) {
  if (trial.has_provisional_end()) return std::nullopt;
  if (trial.end_reason != EndReason::stop_condition) return trial.end_reason;
  if (const auto reason = experiment.end_reason(trial)) return reason;
  // `stop` is asked first, so the scheduler has not yet judged that result.
  const bool is_stopped = std::holds_alternative<Stop>(experiment.scheduler->decide(trial, state));
  return is_stopped ? std::optional(EndReason::scheduler) : std::nullopt;
}

void reconsider(const TrialState& trial, const Experiment& experiment, Store& store) {
  const auto reason = reason_to_stay_ended(trial, experiment, store.state());
  if (!reason) {
    const ExperimentState& state = store.state();
    // The code after a trial's loop costs no iteration.
    const bool has_iterations = trial.is_at_limit || !experiment.is_out_of_iterations(state);
    if (has_iterations && !experiment.is_out_of_time(state.elapsed_s()))
      store.record(TrialReopened{trial.id});
  } else if (reason != trial.end_reason || trial.status == TrialStatus::error) {
    // If only its clean-up failed, the trial is complete. It is not trained again just to redo
    // that.
    store.record(TrialEnded{.trial = trial.id, .reason = *reason});
  }
}

}  // namespace

void reopen_trials(const Experiment& experiment, Store& store, bool retry_errored,
                   const Warn& warn) {
  using enum TrialStatus;

  if (experiment.is_out_of_time(store.state().elapsed_s()))
    warn("the time budget is spent. To go on, raise it with --set time_budget_s=SECONDS.");
  if (experiment.is_out_of_iterations(store.state()))
    warn("the iteration budget is spent. To go on, raise it with --set iteration_budget=COUNT.");
  std::int64_t starting_over = 0;
  for (const TrialState& trial : store.state().trials()) {
    const bool had_finished = trial.status == terminated && trial.progress.last;
    if (trial.status == running) {
      store.record(TrialPaused{trial.id});
    } else if (trial.status == terminated || (trial.status == error && retry_errored)) {
      reconsider(trial, experiment, store);
    }
    if (had_finished && !trial.has_ended() && !store.state().restore_point(trial).checkpoint)
      ++starting_over;

    if (trial.has_ended() || trial.checkpoint_at(trial.iteration()) == nullptr) continue;
    const auto reason = experiment.end_reason(trial);
    if (reason && !trial.is_at_limit) {
      // `stop` was lowered, and the trial has already reached the new limit.
      store.record(TrialEnded{.trial = trial.id, .reason = *reason});
    } else if (!reason && trial.is_at_limit) {
      // `stop` was raised while the trial was finishing at the old limit.
      store.record(TrialEnded{.trial = trial.id, .reason = EndReason::stop_condition});
      reconsider(trial, experiment, store);
    }
  }
  if (starting_over > 0) {
    warn(
        fmt::format("{} of the trials to extend cannot continue, for lack of a checkpoint. They "
                    "start over, and each new result replaces the old one of its iteration.",
                    starting_over));
  }
}

}  // namespace tune
