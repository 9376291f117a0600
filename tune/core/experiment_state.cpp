#include "tune/core/experiment_state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tune {
namespace {

using enum TrialStatus;

void expect(bool holds, TrialId trial, std::string_view otherwise) {
  if (!holds) throw Error(fmt::format("trial {} {}", trial, otherwise));
}

}  // namespace

std::string_view to_string(TrialStatus status) {
  constexpr std::array names{"PENDING", "RUNNING", "PAUSED", "TERMINATED", "ERROR"};
  return names.at(static_cast<std::size_t>(status));
}

const Checkpoint* TrialState::checkpoint_at(const Result* result) const {
  const auto found = std::ranges::find(
      checkpoints, result, [](const Checkpoint& each) { return each.progress.last.get(); });
  return found == checkpoints.end() ? nullptr : &*found;
}

void ExperimentState::apply(const Fact& fact, double elapsed_s) {
  std::visit([this](const auto& each) { this->take(each); }, fact);
  elapsed_s_ = elapsed_s;
}

const TrialState& ExperimentState::trial(TrialId id) const {
  expect(id.value >= 0 && std::cmp_less(id.value, trials_.size()), id, "does not exist");
  return trials_[static_cast<std::size_t>(id.value)];
}

std::int64_t ExperimentState::count(TrialStatus status) const {
  return counts_.at(static_cast<std::size_t>(status));
}

std::optional<Moment> ExperimentState::best(Scope scope) const {
  std::optional<Moment> leader;
  for (const TrialState& trial : trials_) {
    const auto enter = [&](const std::shared_ptr<const Result>& result) {
      if (result && objective_.beats(*result, leader ? leader->result : nullptr)) {
        leader = Moment{.trial = &trial, .result = result.get()};
      }
    };
    if (scope == Scope::checkpointed) {
      for (const Checkpoint& checkpoint : trial.checkpoints) enter(checkpoint.progress.last);
    } else {
      enter(scope == Scope::all ? trial.progress.best : trial.progress.last);
    }
  }
  return leader;
}

void ExperimentState::take(const TrialCreated& fact) {
  expect(std::cmp_equal(fact.trial.value, trials_.size()), fact.trial, "is created out of turn");
  TrialState& trial = trials_.emplace_back();
  trial.id = fact.trial;
  trial.config = fact.config;
  ++counts_.at(static_cast<std::size_t>(pending));
}

void ExperimentState::take(const TrialStarted& fact) {
  TrialState& trial = edit(fact.trial, {pending, paused});
  expect(fact.attempt == trial.attempts, trial.id, "skips or repeats an attempt");
  const Checkpoint* latest = trial.checkpoints.empty() ? nullptr : &trial.checkpoints.back();
  expect(latest != nullptr ? fact.checkpoint == latest->id : !fact.checkpoint, trial.id,
         "does not start from its latest checkpoint");
  trial.progress = latest != nullptr ? latest->progress : Progress{};
  ++trial.attempts;
  set_status(trial, running);
}

void ExperimentState::take(const ResultReported& fact) {
  TrialState& trial = edit(fact.trial, {running});
  expect(fact.result.iteration == trial.iteration() + 1, trial.id, "skips or repeats an iteration");
  Progress& progress = trial.progress;
  progress.last = std::make_shared<const Result>(fact.result);
  if (objective_.beats(fact.result, progress.best.get())) progress.best = progress.last;
}

void ExperimentState::take(const CheckpointCommitted& fact) {
  TrialState& trial = edit(fact.trial, {running, terminated});
  expect(trial.progress.last != nullptr, trial.id, "has a checkpoint before any result");
  expect(fact.checkpoint >= trial.next_checkpoint, trial.id, "uses a checkpoint's number again");
  trial.checkpoints.push_back({.id = fact.checkpoint, .progress = trial.progress});
  trial.next_checkpoint = {fact.checkpoint.value + 1};
}

void ExperimentState::take(const CheckpointDropped& fact) {
  TrialState& trial = edit(fact.trial, {pending, running, paused, terminated, error});
  const auto found = std::ranges::find(trial.checkpoints, fact.checkpoint, &Checkpoint::id);
  expect(found != trial.checkpoints.end(), trial.id, "drops a checkpoint that it does not have");
  trial.checkpoints.erase(found);
}

void ExperimentState::take(const TrialPaused& fact) {
  set_status(edit(fact.trial, {running}), paused);
}

void ExperimentState::take(const TrialEnded& fact) {
  TrialState& trial = edit(fact.trial, {pending, running, paused, terminated, error});
  expect(fact.reason != EndReason::stop_condition || trial.progress.last, trial.id,
         "meets `stop` before any result");
  trial.end_reason = fact.reason;
  trial.error.clear();
  set_status(trial, terminated);
}

void ExperimentState::take(const AttemptFailed& fact) {
  TrialState& trial = edit(fact.trial, {pending, running, paused, terminated});
  ++(fact.sequel == Sequel::retry_larger ? trial.enlargements : trial.failures);
  if (fact.sequel == Sequel::give_up) trial.error = fact.error;
  set_status(trial, fact.sequel == Sequel::give_up ? error : pending);
}

void ExperimentState::take(const TrialReopened& fact) {
  TrialState& trial = edit(fact.trial, {terminated, error});
  trial.failures = 0;
  trial.end_reason.reset();
  trial.error.clear();
  set_status(trial, pending);
}

TrialState& ExperimentState::edit(TrialId id, std::initializer_list<TrialStatus> allowed) {
  const TrialStatus status = trial(id).status;
  if (std::ranges::find(allowed, status) == allowed.end()) {
    throw Error(fmt::format("trial {} cannot do this while it is {}", id, to_string(status)));
  }
  return trials_[static_cast<std::size_t>(id.value)];
}

void ExperimentState::set_status(TrialState& trial, TrialStatus status) {
  --counts_.at(static_cast<std::size_t>(trial.status));
  ++counts_.at(static_cast<std::size_t>(status));
  trial.status = status;
}

}  // namespace tune
