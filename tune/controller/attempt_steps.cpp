// The controller's part in an attempt that goes well.

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "tune/controller/tune_controller.hpp"
#include "tune/core/overloaded.hpp"
#include "tune/core/random.hpp"

namespace tune {
namespace {

// An odd stride modulo 2^31 gives each trial a seed of its own that every generator accepts.
std::int64_t seed_for(std::uint64_t experiment_seed, TrialId trial) {
  const std::uint64_t first = Random(experiment_seed).split("trial seeds").bits();
  return static_cast<std::int64_t>(
      (first + (static_cast<std::uint64_t>(trial.value) * 0x4F1BBCDDU)) % (1U << 31U));
}

CheckpointPolicy::Occasion occasion_of(const Verdict& verdict) {
  using enum CheckpointPolicy::Occasion;
  if (std::holds_alternative<Continue>(verdict)) return going_on;
  const auto* reason = std::get_if<EndReason>(&verdict);
  // A larger time budget takes the trial up again, so for saving it is as good as paused.
  const bool may_go_on = reason != nullptr ? *reason == EndReason::time_budget
                                           : std::holds_alternative<Pause>(verdict);
  return may_go_on ? pausing : ending;
}

}  // namespace

void TuneController::on_ready(TrialId trial) { choose_checkpoint(attempts_.at(trial)); }

// Goes back through the trial's checkpoints until one is sound.
void TuneController::choose_checkpoint(Attempt& attempt) {
  const TrialState& trial = trial_of(attempt);
  if (attempt.loss) {
    enter(attempt, Phase::launching);
    lose(attempt, *std::exchange(attempt.loss, {}));
  } else if (outcome_) {
    abandon(attempt);
  } else if (trial.checkpoints.empty()) {
    begin(attempt);
  } else {
    enter(attempt, Phase::verifying);
    const CheckpointId latest = trial.checkpoints.back().id;
    store_->verify(trial.id, latest, [this, id = trial.id, latest](const auto& damage) {
      Attempt& verified = attempts_.at(id);
      if (damage) {
        store_->drop(id, latest);
        callbacks_.warn(
            fmt::format("{} is damaged: {}. Trial {} goes back to {}.",
                        store_->dir().checkpoint(id, latest).string(), *damage, id,
                        trial_of(verified).checkpoints.empty() ? "its start" : "the one before"));
      }
      if (damage || verified.loss || outcome_) {
        choose_checkpoint(verified);
      } else {
        begin(verified);
      }
      advance();
    });
  }
}

void TuneController::begin(Attempt& attempt) {
  const TrialState& trial = trial_of(attempt);
  Pool::Seat seat = pool_->seat(trial.id);
  TrialStarted started{.trial = trial.id,
                       .attempt = attempt.id.number,
                       .checkpoint = std::nullopt,
                       .pid = seat.pid,
                       .gpus = std::move(seat.gpus)};
  protocol::Start start;
  if (!trial.checkpoints.empty()) {
    started.checkpoint = trial.checkpoints.back().id;
    start.reason = protocol::StartReason::resumed;
    start.checkpoint = store_->dir().checkpoint(trial.id, *started.checkpoint);
  } else if (experiment_->restore) {
    start.reason = protocol::StartReason::restored;
    start.checkpoint = *experiment_->restore;
  }
  store_->record(started);
  start.config = trial.config;
  start.seed = seed_for(experiment_->problem.seed, trial.id);
  start.dir = store_->dir().trial(trial.id);
  start.iteration = trial.iteration();
  start.trainable = std::move(seat.trainable);
  start.device = started.gpus.empty() ? "cpu" : "cuda:0";
  order(attempt, Phase::training, std::move(start));
}

void TuneController::on_message(TrialId trial, protocol::Message message) {
  Attempt& attempt = attempts_.at(trial);
  const auto is_during = [&](auto... phases) {
    if (((attempt.phase == phases) || ...)) return true;
    expel(attempt, fmt::format("spoke out of turn while {}", attempt.activity()));
    return false;
  };
  std::visit(Overloaded{[&](protocol::Tracking) { attempt.can_save = true; },
                        [&](protocol::Report& report) {
                          if (is_during(Phase::training)) {
                            on_report(attempt, std::move(report.metrics));
                          }
                        },
                        [&](protocol::Closing) {
                          if (is_during(Phase::training)) save_then(attempt, LetReturn{});
                        },
                        [&](protocol::Saved) {
                          if (is_during(Phase::saving)) commit(attempt);
                        },
                        [&](const protocol::Finished& finished) {
                          if ((finished.error && attempt.phase == Phase::saving) ||
                              is_during(Phase::training, Phase::cleaning_up)) {
                            on_finished(attempt, finished);
                          }
                        }},
             message);
  advance();
}

void TuneController::on_report(Attempt& attempt, Json metrics) {
  const TrialState& trial = trial_of(attempt);
  const double step_s = loop_->now() - attempt.since;
  const double before_s = trial.progress.last ? trial.progress.last->time_total_s : 0;
  policy_->count_training(step_s);
  store_->record(
      ResultReported{.trial = trial.id,
                     .result = {.iteration = trial.iteration() + 1,
                                .time_total_s = std::round((before_s + step_s) * 1e6) / 1e6,
                                .metrics = std::move(metrics)}});
  for (const std::string& warning : sanity_.note_result(*trial.progress.last)) {
    callbacks_.warn(warning);
  }
  save_then(attempt, judge(trial));
}

Verdict TuneController::judge(const TrialState& trial) {
  const Result& result = *trial.progress.last;
  const Json* done = find_path(result.metrics, "done");
  if (done != nullptr && *done == true) return EndReason::finished;
  if (experiment_->meets_stop(result)) return EndReason::stop_condition;
  if (std::holds_alternative<Stop>(experiment_->scheduler->decide(trial, store_->state()))) {
    return EndReason::scheduler;
  }
  if (!outcome_) return Continue{};
  if (outcome_->ending == Ending::time_budget) return EndReason::time_budget;
  return Pause{};
}

// The verdict is journalled only with the checkpoint. A run that is killed in between repeats the
// step, and so never has a trial that ended without the checkpoint that was due.
void TuneController::save_then(Attempt& attempt, Verdict verdict) {
  attempt.verdict = verdict;
  const ExperimentState& state = store_->state();
  if (attempt.can_save &&
      policy_->wants_save(trial_of(attempt), occasion_of(verdict), state.objective())) {
    order(attempt, Phase::saving,
          protocol::Save{store_->dir().staging(attempt.id.trial, attempt.id.number)});
  } else {
    record_verdict(attempt);
    drop_surplus(attempt.id.trial);
    carry_out(attempt);
  }
}

void TuneController::commit(Attempt& attempt) {
  const TrialId trial = attempt.id.trial;
  // A trainable may not notice that its writes failed.
  if (store_->is_disk_full() || !store_->has_unsealed(trial, attempt.id.number)) {
    expel(attempt, "said that it had saved, but the checkpoint is not there");
    return;
  }
  const double saving_since = attempt.since;
  enter(attempt, Phase::committing);
  store_->seal(trial, attempt.id.number, [this, trial, saving_since](CheckpointId checkpoint) {
    // An end goes first: resumed from its last checkpoint without it, a trial would go a step too
    // far.
    const bool is_end = std::holds_alternative<EndReason>(attempts_.at(trial).verdict);
    if (is_end) record_verdict(attempts_.at(trial));
    store_->record(CheckpointCommitted{.trial = trial, .checkpoint = checkpoint});
    if (!is_end) record_verdict(attempts_.at(trial));
    drop_surplus(trial);
    store_->sync([this, trial, saving_since] {
      policy_->count_saving(loop_->now() - saving_since);
      carry_out(attempts_.at(trial));
      advance();
    });
  });
}

void TuneController::record_verdict(const Attempt& attempt) {
  if (const auto* reason = std::get_if<EndReason>(&attempt.verdict)) {
    end_trial(attempt.id.trial, *reason);
  } else if (std::holds_alternative<Pause>(attempt.verdict)) {
    store_->record(TrialPaused{attempt.id.trial});
  }
}

void TuneController::carry_out(Attempt& attempt) {
  const bool goes_on = std::holds_alternative<Continue>(attempt.verdict);
  const Phase next = goes_on ? Phase::training : Phase::cleaning_up;
  if (attempt.loss) {
    enter(attempt, next);
    lose(attempt, *std::exchange(attempt.loss, {}));
  } else if (goes_on || std::holds_alternative<LetReturn>(attempt.verdict)) {
    order(attempt, next, protocol::Proceed{});
  } else {
    order(attempt, next, protocol::Halt{});
  }
}

void TuneController::on_finished(Attempt& attempt, const protocol::Finished& finished) {
  const TrialId trial = attempt.id.trial;
  std::string output = pool_->release(trial, finished);
  if (finished.error) {
    fail(attempt, {.error = *finished.error, .output = std::move(output)});
    return;
  }
  if (trial_of(attempt).status == TrialStatus::running) {
    end_trial(trial, EndReason::finished);
    drop_surplus(trial);
  }
  attempts_.erase(trial);
}

void TuneController::end_trial(TrialId trial, EndReason reason) {
  store_->record(TrialEnded{.trial = trial, .reason = reason});
  if (reason != EndReason::time_budget) sanity_.note_end();
}

void TuneController::drop_surplus(TrialId trial) {
  const ExperimentState& state = store_->state();
  for (const auto& [owner, checkpoint] : policy_->surplus(state.trial(trial), state)) {
    store_->drop(owner, checkpoint);
  }
}

}  // namespace tune
