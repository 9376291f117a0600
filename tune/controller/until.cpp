#include "tune/controller/until.hpp"

#include <algorithm>
#include <cmath>

#include "tune/core/rerun.hpp"

namespace tune {
namespace {

// A script's counter rises by one in each iteration. For any other time, this assumes the pace of
// the last two evaluations, and until that is known the script goes one iteration at a time.
double iteration_at(const Scheduler::Limit& limit, const Progress& progress,
                    const ScriptSpec& script) {
  if (limit.time_attr == "training_iteration") return limit.t;
  if (limit.time_attr == script.counter) {
    const auto count = progress.last ? progress.last->number(limit.time_attr) : std::nullopt;
    return count ? static_cast<double>(progress.last->iteration) + limit.t - *count : limit.t;
  }
  if (!progress.scored_before) return 0;
  const Result& now = *progress.scored;
  const Result& before = *progress.scored_before;
  const double t = now.number(limit.time_attr).value_or(NAN);
  const double pace = (t - before.number(limit.time_attr).value_or(NAN)) /
                      static_cast<double>(now.iteration - before.iteration);
  return pace > 0 ? static_cast<double>(now.iteration) + ((limit.t - t) / pace) : 0;
}

}  // namespace

std::int64_t next_until(const Experiment& experiment, const TrialState& trial) {
  double until = 1e15;
  const auto consider = [&](const Scheduler::Limit& limit) {
    until =
        std::min(until, iteration_at(limit, trial.progress, experiment.trainable.script.value()));
  };
  const Rerun* rerun = trial.rerun.get();
  if (!experiment.trainable.saves_at_until()) {
    if (rerun == nullptr) return experiment.last_iteration().value();
    return std::max(rerun->script_end.value_or(rerun->length()),
                    experiment.last_iteration().value_or(0));
  }
  if (rerun != nullptr && rerun->limit) {
    until = static_cast<double>(*rerun->limit);
  } else {
    for (const Scheduler::Limit& end : experiment.ends()) consider(end);
  }
  if (const auto decision = experiment.scheduler->next_decision(trial)) consider(*decision);
  if (const std::int64_t every = experiment.checkpoint.frequency.value_or(0); every > 0) {
    const std::int64_t next = ((trial.iteration() / every) + 1) * every;
    until = std::min(until, static_cast<double>(next));
  }
  return std::max(static_cast<std::int64_t>(std::ceil(until - 1e-6)), trial.iteration() + 1) +
         (rerun != nullptr ? rerun->place_under(trial.inheritance).offset : 0);
}

}  // namespace tune
