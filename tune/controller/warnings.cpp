#include "tune/controller/warnings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tune/core/any_fact.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

// True if each trial ends worse than it began, and noise would do that once in 10,000 runs.
bool gets_worse_everywhere(const ExperimentState& state) {
  double odds = 1;
  std::int64_t trials = 0;
  for (const TrialState& trial : state.trials()) {
    const Progress& progress = trial.progress;
    if (!progress.scored_before) continue;
    const auto scores_of = [](Rating rating) {
      rating.violation = 0;
      return rating;
    };
    const Rating first = scores_of(progress.first_rating);
    const Rating last = scores_of(state.objective().rate(*progress.scored).value());
    if (!first.is_finite() || !last.is_finite() || first == last) continue;
    if (!first.dominates(last)) return false;
    ++trials;
    // Of n results, the first is the best once in n times.
    const bool is_first_best = progress.ideal == progress.first_rating;
    odds *= is_first_best ? static_cast<double>(progress.stalled + 1) : 1.5;
  }
  return trials >= 2 && odds >= 1e4;
}

}  // namespace

bool Warnings::raise(const WarningRaised& warning) {
  if (std::ranges::count(store_->state().warnings(), warning.topic, &WarningRaised::topic) > 0)
    return false;
  store_->record(warning);
  warn_(warning.text);
  return true;
}

void Warnings::on_run_started() {
  const auto& first = experiment_->problem.scheduler.first_exploit;
  for (const StopCondition& stop : experiment_->stop) {
    if (first && stop.metric == first->time_attr && !stop.is_upper_bound && stop.bound <= first->t)
      warn_of_no_exploit(fmt::format("`stop` ends each trial at {}", stop.bound));
  }
}

void Warnings::on_attempt_launched(TrialId trial) {
  if (experiment_->trainable.script) shared_files_.on_attempt_launched(trial);
}

void Warnings::on_attempt_completed(const RunningAttempt& running,
                                    const protocol::Finished& finished) {
  if (finished.warnings) {
    for (const auto& [topic, text] : *finished.warnings)
      raise({.topic = topic, .text = printable(text, 1000)});
  }
  const TrialState& trial = store_->state().trial(running.id.trial);
  if (finished.changed_files) check_files(trial.id, *finished.changed_files);
  if (trial.is_complete()) check_checkpoints(trial);
  if (trial.has_borrowed_score && trial.progress.peak != trial.progress.measured)
    warn_of_borrowed_score(trial);
  if (trial.end_reason == EndReason::finished && !experiment_->trainable.script && !trial.rerun)
    check_restarts(running, trial);
  if (store_->state().count(TrialStatus::terminated) >= next_mode_check_) {
    next_mode_check_ *= 2;
    check_mode();
  }
}

void Warnings::on_stack_failed(const Failure& failure) {
  raise(
      {.topic = "stack_failed",
       .text = fmt::format(
           "{} trials on one worker failed together. They are retried in smaller stacks, and only "
           "one that fails alone is charged. If memory or time ran out, lower trials_per_worker. "
           "The error was: {}",
           failure.lanes, headline(failure.error))});
}

void Warnings::on_leak(TrialId trial, const std::string& error) {
  raise({.topic = "leak",
         .text = fmt::format(
             "trial {} failed on a worker that had run other trials, and passed on a new one. "
             "Unless that was chance, something leaks between trials: look for a global or static "
             "variable, or set reuse_actors to false. The error was: {}",
             trial, headline(error))});
}

// Not journalled, since a raised budget mends it.
void Warnings::check_winner() const {
  const ExperimentState& state = store_->state();
  const auto best = state.best();
  if (!best || !experiment_->problem.scheduler.plans_budget) return;
  const bool is_cut = best->trial->has_provisional_end() && best->trial->progress.stalled == 0;
  if (!is_cut && std::ranges::any_of(state.trials(), &TrialState::is_complete)) return;
  warn_(fmt::format("the best trial, {}, has not trained to its end: it has had {}. {}",
                    best->trial->id, counted(best->trial->result_count(), "iteration"),
                    is_cut ? "Raise the budget to go on."
                           : "No trial has: the others were pruned, diverged or failed."));
}

void Warnings::on_run_over() {
  check_mode();
  check_winner();
  const auto& first = experiment_->problem.scheduler.first_exploit;
  if (!first) return;
  double furthest = -HUGE_VAL;
  for (const TrialState& trial : store_->state().trials()) {
    if (trial.first_config) return;
    if (trial.reported.last && !trial.has_failed())
      furthest = std::max(furthest, trial.reported.last->number(first->time_attr).value_or(0));
  }
  if (std::isfinite(furthest) && furthest <= first->t)
    warn_of_no_exploit(fmt::format("no trial got beyond {}", furthest));
}

// The worker cannot see a C++ loop. But one that starts over is as long from wherever it starts.
void Warnings::check_restarts(const RunningAttempt& running, const TrialState& trial) {
  const std::int64_t length = trial.iteration() - running.first_iteration;
  if (lengths_.size() > 1 || length == 0) return;
  lengths_.insert(length);
  if (starts_.size() < 2) starts_.insert(running.first_iteration);
  if (++returns_ < 3 || lengths_.size() > 1 || starts_.size() < 2) return;
  raise({.topic = "loop_starts_over",
         .text = fmt::format("the trainable returns after {}, from whichever checkpoint it starts, "
                             "so a resumed trial trains for longer than the others. Start its loop "
                             "at trial.iteration.",
                             counted(length, "result"))});
}

void Warnings::check_checkpoints(const TrialState& trial) {
  // A script saves where the scheduler asks, which need not be before its end.
  const bool could_pause = trial.first_saveable > 0 &&
                           (trial.first_saveable < trial.iteration() ||
                            (experiment_->trainable.script && trial.next_checkpoint.value <= 1));
  const Scheduler::Traits& scheduler = experiment_->problem.scheduler;
  const bool pauses = scheduler.needs_checkpoints ||
                      (scheduler.prefers_checkpoints && experiment_->trainable.may_pause());
  const bool was_paused = scheduler.prefers_checkpoints && trial.attempts > 1;
  if (!pauses || could_pause || was_paused || !trial.has_lacked_checkpoint) return;
  raise({.topic = "no_checkpoints",
         .text = fmt::format(
             "trial {} ran to its end, and the scheduler could neither pause nor clone "
             "it: no earlier result had both \"{}\" and a checkpoint. {}",
             trial.id, printable(store_->state().objective().metric),
             experiment_->trainable.script ? "Make the script print the metric where it stops."
                                           : "Pass one to the report that has the metric, as in "
                                             "report(metrics, checkpoint=folder).")});
}

void Warnings::check_files(TrialId trial, const std::vector<std::string>& changed) {
  const std::vector<std::string> shared = shared_files_.on_attempt_ended(trial, changed);
  if (shared.empty()) return;
  raise(
      {.topic = "shared_files",
       .text = fmt::format(
           "{} changed while trial {} ran, and also during other trials. If the script writes "
           "there, trials overwrite each other's files, and one may start from another's weights. "
           "Pass it a path under {{trial_dir}}, or {{checkpoint_dir}} for the state that it "
           "resumes from.",
           quoted_list(shared), trial)});
}

void Warnings::check_mode() {
  if (!gets_worse_everywhere(store_->state())) return;
  const Objective& objective = store_->state().objective();
  if (objective.has_several()) {
    raise({.topic = "mode_reversed",
           .text = R"(in every trial, training makes some objective worse and none better, so the )"
                   R"(least trained results win. Check that "mode" is in the order of "metric".)"});
    return;
  }
  raise({.topic = "mode_reversed",
         .text = fmt::format(R"("{}" {} in every trial, but mode is "{}", so the least trained )"
                             R"(results win. If {} is better, start anew with mode "{}".)",
                             printable(objective.metric), objective.maximise ? "falls" : "rises",
                             objective.maximise ? "max" : "min",
                             objective.maximise ? "lower" : "higher",
                             objective.maximise ? "min" : "max")});
}

void Warnings::warn_of_borrowed_score(const TrialState& trial) {
  raise(
      {.topic = "borrowed_score",
       .text = fmt::format(
           "trial {0} returned metrics without \"{1}\", so they are ranked with its last \"{1}\", "
           "which is not its best. If they are of another model, as after early stopping or "
           "loading the best weights, return that model's \"{1}\" with them.",
           trial.id, printable(store_->state().objective().metric))});
}

void Warnings::warn_of_no_exploit(const std::string& end) {
  const auto& first = experiment_->problem.scheduler.first_exploit.value();
  raise({.topic = "no_exploit",
         .text = fmt::format("the first perturbation is due at {} {}, but {}, so this is only a "
                             "random search. Lower perturbation_interval or burn_in_period, which "
                             "count in time_attr.",
                             printable(first.time_attr), first.t, end)});
}

}  // namespace tune
