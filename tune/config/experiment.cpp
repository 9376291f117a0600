#include "tune/config/experiment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tune/core/json_text.hpp"

namespace tune {
namespace {

constexpr const char* max_t_name = "max_t";

bool counts_iterations(const std::string& name, const TrainableSource& trainable) {
  return name == "training_iteration" || (trainable.script && name == trainable.script->counter);
}

}  // namespace

std::vector<std::string> Experiment::limits_reached(const Result& result) const {
  std::vector<std::string> names;
  if (const auto& max_t = problem.scheduler.max_t;
      max_t && result.number(max_t->time_attr).value_or(0) >= max_t->t) {
    names.emplace_back(max_t_name);
  }
  for (const StopCondition& condition : stop) {
    const auto value = result.number(condition.metric);
    if (value && (condition.is_upper_bound ? *value <= condition.bound : *value >= condition.bound))
      names.push_back("stop." + condition.metric);
  }
  return names;
}

std::vector<std::string> Experiment::limits_reached(const TrialState& trial) const {
  const Rerun* rerun = trial.rerun.get();
  if (rerun == nullptr) return limits_reached(*trial.progress.last);
  const auto by_epoch = rerun->schedule.back().is_over_by_epoch(trial.progress);
  bool has_ended = false;
  if (rerun->limit) {
    has_ended = trial.iteration() >= *rerun->limit;
  } else if (by_epoch && last_iteration() == rerun->length()) {
    has_ended = *by_epoch;
  } else {
    return limits_reached(*trial.progress.last);
  }
  if (!has_ended) return {};
  return {rerun->limit ? max_t_name : "stop.training_iteration"};
}

std::vector<Scheduler::Limit> Experiment::ends() const {
  std::vector<Scheduler::Limit> limits;
  if (problem.scheduler.max_t) limits.push_back(*problem.scheduler.max_t);
  for (const StopCondition& condition : stop) {
    if (counts_iterations(condition.metric, trainable) && !condition.is_upper_bound)
      limits.push_back({.time_attr = condition.metric, .t = condition.bound});
  }
  return limits;
}

std::optional<std::int64_t> Experiment::last_iteration() const {
  std::optional<std::int64_t> last;
  for (const Scheduler::Limit& end : ends()) {
    if (!counts_iterations(end.time_attr, trainable)) continue;
    last = std::min(last.value_or(countless),
                    static_cast<std::int64_t>(std::clamp(std::ceil(end.t), 1.0, 1e15)));
  }
  return last;
}

std::optional<EndReason> Experiment::end_reason(const TrialState& trial) const {
  const std::vector<std::string> limits = limits_reached(trial);
  if (limits.empty() && trial.progress.stalled < patience) return std::nullopt;
  return std::ranges::count(limits, max_t_name) > 0 ? EndReason::max_t : EndReason::stop_condition;
}

std::string Experiment::describe_missing_state() const {
  return fmt::format(
      "the scheduler {} needs checkpoints, but the trainable saves nothing. Call trial.track() "
      "before the first report, or give a class save_checkpoint and load_checkpoint. One that "
      "passes its own checkpoints to report() must read trial.checkpoint before the first.",
      to_text(resolved.at("scheduler").at("type")));
}

void Experiment::expect_no_driver() const {
  if (!driver.configs && !driver.results && !driver.events) return;
  throw UsageError(
      "this experiment has a stopper, a callback or sample_from, which live in the script that "
      "began it. To go on, run that script again: tune.run with the same name or dir, or for Ray's "
      "API, Tuner.restore.");
}

}  // namespace tune
