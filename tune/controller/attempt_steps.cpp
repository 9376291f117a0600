// The controller's part in an attempt that goes well.

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "tune/controller/metric_check.hpp"
#include "tune/controller/tune_controller.hpp"
#include "tune/core/inheritance.hpp"
#include "tune/core/lineage.hpp"
#include "tune/core/overloaded.hpp"

namespace tune {
namespace {

CheckpointPolicy::Occasion occasion_of(const Verdict& verdict) {
  using enum CheckpointPolicy::Occasion;
  return std::visit(Overloaded{[](Continue) { return going_on; }, [](Save) { return needed; },
                               [](Pause pause) { return pause.saves ? needed : going_on; },
                               [](LetReturn) { return ending; }, [](LetFinish) { return ending; },
                               // A larger time budget takes the trial up again.
                               [](EndReason reason) {
                                 return reason == EndReason::time_budget ? needed : ending;
                               }},
                    verdict);
}

}  // namespace

void TuneController::on_ready(TrialId trial) { choose_checkpoint(attempts_.at(trial)); }

// Goes back through the trial's restore points until one is sound.
void TuneController::choose_checkpoint(Attempt& attempt) {
  const auto latest = store_->state().restore_point(trial_of(attempt)).checkpoint;
  if (attempt.loss) {
    enter(attempt, Phase::launching);
    lose(attempt, *std::exchange(attempt.loss, {}));
  } else if (outcome_) {
    abandon(attempt);
  } else if (!latest) {
    begin(attempt);
  } else {
    enter(attempt, Phase::verifying);
    store_->verify(*latest, [this, id = attempt.id.trial, name = *latest](const auto& damage) {
      Attempt& verified = attempts_.at(id);
      if (damage) {
        const bool has_earlier =
            store_->state().restore_point(trial_of(verified)).checkpoint.has_value();
        callbacks_.warn(fmt::format("{} is damaged: {}. Trial {} goes back to {}.",
                                    store_->dir().checkpoint(name.trial, name.id).string(), *damage,
                                    id, has_earlier ? "the one before" : "its start"));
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
  const RestorePoint point = store_->state().restore_point(trial);
  Pool::Seat seat = pool_->seat(trial.id);
  TrialStarted started{.trial = trial.id,
                       .attempt = attempt.id.number,
                       .checkpoint = std::nullopt,
                       .donor = point.donor,
                       .pid = seat.pid,
                       .gpus = std::move(seat.gpus),
                       .nodes = std::move(seat.nodes)};
  protocol::Start start;
  if (point.checkpoint) {
    started.checkpoint = point.checkpoint->id;
    start.reason = point.donor ? StartReason::cloned : StartReason::resumed;
    start.checkpoint = store_->dir().checkpoint(point.checkpoint->trial, point.checkpoint->id);
  } else if (experiment_->restore) {
    start.reason = StartReason::restored;
    start.checkpoint = *experiment_->restore;
  }
  store_->record(started);
  start.config = trial.config;
  // With another seed, a clone would split its data anew, and be scored on rows it was trained on.
  const std::uint64_t seed = experiment_->problem.seed;
  start.seed = seed_for(seed, first_ancestor(trial.id, point.inheritance), 0);
  if (point.donor) start.loop_seed = seed_for(seed, trial.id, trial.iteration());
  start.dir = store_->dir().trial(trial.id);
  start.iteration = trial.iteration();
  attempt.is_past_limit = attempt.began_at_limit = trial.is_at_limit;
  order(attempt, trial.is_at_limit ? Phase::finishing : Phase::training, std::move(start));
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
                          if (attempt.phase == Phase::finishing) {
                            drop_late_result(attempt, report.metrics);
                          } else if (is_during(Phase::training)) {
                            on_report(attempt, std::move(report));
                          }
                        },
                        [&](const protocol::Closing& closing) {
                          if (is_during(Phase::training, Phase::finishing))
                            on_closing(attempt, closing);
                        },
                        [&](const protocol::Saved& saved) {
                          if (is_during(Phase::saving)) on_saved(attempt, saved);
                        },
                        [&](const protocol::Finished& finished) {
                          if ((finished.error && attempt.phase == Phase::saving) ||
                              is_during(Phase::training, Phase::finishing, Phase::cleaning_up)) {
                            on_finished(attempt, finished);
                          }
                        }},
             message);
  advance();
}

void TuneController::on_report(Attempt& attempt, protocol::Report report) {
  const TrialState& trial = trial_of(attempt);
  const double step_s = report.seconds.value_or(loop_->now() - attempt.since);
  const double before_s = trial.progress.last ? trial.progress.last->time_total_s : 0;
  Result result{.iteration = trial.iteration() + 1,
                .time_total_s = std::round((before_s + step_s) * 1e6) / 1e6,
                .metrics = std::move(report.metrics)};
  const Objective& objective = store_->state().objective();
  if (const auto offence = find_bad_metric(result, objective)) {
    expel(attempt, *offence);
    return;
  }
  attempt.is_endless = report.endless.value_or(false);
  store_->record(ResultReported{.trial = trial.id, .result = std::move(result)});
  if (objective.beats(*trial.progress.last, attempt.best.get())) attempt.best = trial.progress.last;
  for (const std::string& warning : sanity_.note_result(*trial.progress.last)) {
    callbacks_.warn(warning);
  }
  save_then(attempt, judge(attempt));
}

Verdict TuneController::judge(const Attempt& attempt) {
  const TrialState& trial = trial_of(attempt);
  const Result& result = *trial.progress.last;
  if (result.is_done()) return EndReason::finished;
  if (const auto reason = experiment_->end_reason(trial.progress)) {
    return may_finish(attempt) ? Verdict(LetFinish{}) : *reason;
  }
  const Verdict verdict = std::visit(
      Overloaded{
          [](Stop) -> Verdict { return EndReason::scheduler; },
          // With no `stop`, the trainable ends by itself, and any result may be its last.
          [&](Pause pause) -> Verdict { return Pause{pause.saves || experiment_->stop.empty()}; },
          [](auto other) -> Verdict { return other; }},
      experiment_->scheduler->decide(trial, store_->state()));
  if (std::holds_alternative<EndReason>(verdict)) return verdict;
  if (!attempt.can_save && (experiment_->problem.scheduler.needs_checkpoints ||
                            !std::holds_alternative<Continue>(verdict))) {
    wind_down({.ending = Ending::failed, .error = experiment_->describe_missing_state()});
  }
  if (!outcome_) return verdict;
  if (outcome_->ending == Ending::time_budget) return EndReason::time_budget;
  return Pause{};
}

// The verdict is journalled only with the checkpoint. A run that is killed in between repeats the
// step, and so never has a trial that ended without the checkpoint that was due.
void TuneController::save_then(Attempt& attempt, Verdict verdict) {
  attempt.verdict = verdict;
  const ExperimentState& state = store_->state();
  if (std::holds_alternative<LetFinish>(verdict)) store_->record(LimitReached{attempt.id.trial});
  if (attempt.can_save && policy_->wants_save(trial_of(attempt), occasion_of(verdict), state)) {
    order_save(attempt);
  } else {
    record_verdict(attempt);
    if (!std::holds_alternative<Continue>(verdict)) drop_surplus(attempt.id.trial);
    carry_out(attempt);
  }
}

void TuneController::order_save(Attempt& attempt) {
  protocol::Save save{.dir = store_->staging(attempt.id.trial, attempt.id.number)};
  if (std::holds_alternative<Pause>(attempt.verdict) && !outcome_) save.pausing = true;
  order(attempt, Phase::saving, std::move(save));
}

// Paused in its last report, a function would come back to an empty loop, without the variables
// that the code after it needs.
void TuneController::on_saved(Attempt& attempt, const protocol::Saved& saved) {
  if (saved.is_last.value_or(false)) {
    attempt.since = loop_->now();  // the time went into that code, not into saving
    if (std::holds_alternative<Pause>(attempt.verdict)) attempt.verdict = Save{};
  }
  seal(attempt);
}

void TuneController::seal(Attempt& attempt) {
  const auto fall_short = [this](Attempt& unsaved) {
    enter(unsaved, Phase::saving);
    if (unsaved.loss) {
      lose(unsaved, *std::exchange(unsaved.loss, {}));
    } else {
      expel(unsaved, "said that it had saved, but the checkpoint is not there");
    }
  };
  // A trainable may not notice that its writes failed.
  if (store_->is_disk_full()) {
    fall_short(attempt);
    return;
  }
  const double saving_since = attempt.since;
  enter(attempt, Phase::committing);
  store_->seal(attempt.id.trial, attempt.id.number,
               [this, trial = attempt.id.trial, saving_since,
                fall_short](std::optional<CheckpointId> checkpoint) {
                 if (checkpoint) {
                   commit(attempts_.at(trial), *checkpoint, saving_since);
                 } else {
                   fall_short(attempts_.at(trial));
                   advance();
                 }
               });
}

void TuneController::commit(Attempt& attempt, CheckpointId checkpoint, double saving_since) {
  // An end goes first: resumed from its last checkpoint without it, a trial would go a step too
  // far.
  const bool is_end = std::holds_alternative<EndReason>(attempt.verdict);
  if (is_end) record_verdict(attempt);
  CheckpointCommitted committed{.trial = attempt.id.trial, .checkpoint = checkpoint};
  if (const auto* end = std::get_if<LetReturn>(&attempt.verdict); end && end->saves_after_loop)
    committed.is_after_loop = true;
  store_->record(committed);
  if (!is_end) record_verdict(attempt);
  drop_surplus(attempt.id.trial);
  store_->sync([this, trial = attempt.id.trial, saving_since] {
    policy_->count_saving(loop_->now() - saving_since);
    carry_out(attempts_.at(trial));
    advance();
  });
}

void TuneController::record_verdict(const Attempt& attempt) {
  if (const auto* reason = std::get_if<EndReason>(&attempt.verdict)) {
    end_trial({.trial = attempt.id.trial, .reason = *reason});
  } else if (std::holds_alternative<Pause>(attempt.verdict)) {
    store_->record(TrialPaused{attempt.id.trial});
    offer_to_scheduler(attempt.id.trial);
  }
}

void TuneController::carry_out(Attempt& attempt) {
  const Verdict& verdict = attempt.verdict;
  const bool is_halted =
      std::holds_alternative<Pause>(verdict) || std::holds_alternative<EndReason>(verdict);
  Phase next = Phase::training;
  if (is_halted || std::holds_alternative<LetReturn>(verdict)) next = Phase::cleaning_up;
  if (std::holds_alternative<LetFinish>(verdict)) next = Phase::finishing;
  if (next != Phase::training && !attempt.is_endless) {
    const Result* last = trial_of(attempt).progress.last.get();
    attempt.is_past_limit |= last != nullptr && !experiment_->limits_reached(*last).empty();
  }
  if (attempt.loss) {
    enter(attempt, next);
    lose(attempt, *std::exchange(attempt.loss, {}));
  } else {
    order(attempt, next, is_halted ? protocol::Order(protocol::Halt{}) : protocol::Proceed{});
  }
}

void TuneController::end_trial(const TrialEnded& fact) {
  const bool had_ended = store_->state().trial(fact.trial).has_ended();
  store_->record(fact);
  if (!had_ended && fact.reason != EndReason::time_budget) sanity_.note_end();
}

void TuneController::drop_surplus(TrialId trial) {
  const ExperimentState& state = store_->state();
  for (const CheckpointName& name :
       policy_->surplus(state.trial(trial), state, *experiment_->scheduler)) {
    store_->drop(name);
  }
}

}  // namespace tune
