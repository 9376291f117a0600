// The controller's part in an attempt that fails or is cut short.

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "tune/controller/tune_controller.hpp"
#include "tune/core/descriptor.hpp"

namespace tune {
namespace {

bool tells_of_no_room(std::string_view error) {
  return std::ranges::any_of(
      std::array{"No space left on device", "Disk quota exceeded", "File too large",
                 "File size limit exceeded"},
      [&](const char* phrase) { return error.find(phrase) != std::string_view::npos; });
}

std::string error_report(const Attempt& attempt, std::int64_t iteration, const Failure& failure) {
  std::string text =
      fmt::format("Attempt {} failed while {}, after {} results:\n{}\n", attempt.id.number + 1,
                  attempt.activity(), iteration, failure.error);
  if (!failure.output.empty()) text += "\nThe end of its output:\n" + failure.output;
  return text + '\n';
}

}  // namespace

void TuneController::on_lost(TrialId trial, Failure failure) {
  lose(attempts_.at(trial), std::move(failure));
  advance();
}

void TuneController::expel(Attempt& attempt, const std::string& offence) {
  lose(attempt, pool_->revoke(attempt.id.trial, offence));
}

// The attempt's worker is gone.
void TuneController::lose(Attempt& attempt, Failure failure) {
  if (attempt.awaits_store()) {
    attempt.loss = std::move(failure);
  } else if (was_interrupted_) {
    // A cluster or a shutdown signals every process, so this is no fault of the trial.
    forget(attempt);
  } else {
    fail(attempt, failure);
  }
}

void TuneController::fail(Attempt& attempt, const Failure& failure) {
  const TrialState& trial = trial_of(attempt);
  const bool was_saving = attempt.phase == Phase::saving;
  const bool lacks_room = store_->is_disk_full() || (was_saving && tells_of_no_room(failure.error));
  if (was_saving) store_->discard_unsealed(trial.id, attempt.id.number);
  if (lacks_room) {
    throw SystemError("write to " + store_->dir().trial(trial.id).string(), ENOSPC);
  }
  if (failure.is_fault_of_node) {
    tell_scale();
    // It costs the trial no attempt, and one that was cleaning up has nothing left to lose.
    if (trial.status == TrialStatus::running) {
      store_->record(TrialPaused{trial.id});
      offer_to_scheduler(trial.id);
    }
    retire(attempt);
    return;
  }
  constexpr std::size_t longest_in_journal = 2000;
  const std::string error = failure.error.substr(0, longest_in_journal);
  // A paused trial is safe, whatever then became of its worker.
  const bool is_paused =
      attempt.phase == Phase::cleaning_up && std::holds_alternative<Pause>(attempt.verdict);
  if (!is_paused) store_->write_error(trial.id, error_report(attempt, trial.iteration(), failure));
  if (attempt.is_past_limit) {
    record_late_error(attempt, error);
  } else if (!is_paused) {
    const AttemptFailed fact{
        .trial = trial.id, .error = error, .decision = sequel_to(failure, trial)};
    store_->record(fact);
    sanity_.note_failure(fact);
    if (fact.decision != RetryDecision::give_up) offer_to_scheduler(trial.id);
    drop_surplus(trial.id);
  }
  retire(attempt);
}

RetryDecision TuneController::sequel_to(const Failure& failure, const TrialState& trial) const {
  if (trial.end_reason) return RetryDecision::give_up;  // its training is over: nothing is left to retry
  const Resources had = resources_for(trial);
  if (failure.needs_more_gpu && pool_->allocator().enlarged(had, 1) != had) {
    return RetryDecision::retry_larger;
  }
  return trial.failures < experiment_->max_failures ? RetryDecision::retry : RetryDecision::give_up;
}

// The run is ending and waits no longer. It costs the trial no attempt.
void TuneController::abandon(Attempt& attempt) {
  if (!attempt.loss) pool_->revoke(attempt.id.trial, "was given up");
  forget(attempt);
}

void TuneController::forget(Attempt& attempt) {
  const TrialState& trial = trial_of(attempt);
  if (attempt.phase == Phase::saving) store_->discard_unsealed(trial.id, attempt.id.number);
  if (trial.status == TrialStatus::running) store_->record(TrialPaused{trial.id});
  attempts_.erase(trial.id);
}

}  // namespace tune
