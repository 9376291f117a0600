#include "tune/core/experiment_state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tune/core/any_fact.hpp"
#include "tune/core/inheritance.hpp"
#include "tune/core/rerun.hpp"
#include "tune/core/summary.hpp"

namespace tune {
namespace {

using enum TrialStatus;

[[noreturn]] void reject(TrialId trial, std::string_view fault) {
  throw Error(fmt::format("trial {} {}", trial, fault));
}

void expect(bool holds, TrialId trial, std::string_view otherwise) {
  if (!holds) reject(trial, otherwise);
}

// For the trial's latest result.
void update_unbeaten(TrialState& trial, const Rating& rating) {
  // It bounds the memory of a curve that keeps getting worse.
  constexpr std::size_t most = 8;
  const std::int64_t iteration = trial.iteration();
  auto& unbeaten = trial.unbeaten;
  std::erase_if(unbeaten, [&](const RatedResult& each) {
    return each.result->iteration == iteration ||
           (each.result->iteration < iteration && rating.precedes(each.rating));
  });
  const auto later = std::ranges::find_if(
      unbeaten, [&](const RatedResult& each) { return each.result->iteration > iteration; });
  if (later != unbeaten.end() ? !later->rating.precedes(rating)
                              : unbeaten.size() < most && rating.is_finite())
    unbeaten.insert(later, {.rating = rating, .result = trial.progress.last});
  if (unbeaten.size() > most) unbeaten.pop_back();
}

}  // namespace

ExperimentState::ExperimentState(Objective objective) : objective_(std::move(objective)) {}
ExperimentState::ExperimentState(ExperimentState&&) noexcept = default;
ExperimentState& ExperimentState::operator=(ExperimentState&&) noexcept = default;
ExperimentState::~ExperimentState() = default;

void ExperimentState::apply(const Fact& fact, double elapsed_s) {
  superseded_.reset();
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

const NotationSeen* ExperimentState::notation(NotationSeen::Aspect aspect) const {
  const auto found = std::ranges::find(notations_, aspect, &NotationSeen::aspect);
  return found == notations_.end() ? nullptr : &*found;
}

const Checkpoint* ExperimentState::find(CheckpointName name) const {
  const auto& checkpoints = trial(name.trial).checkpoints;
  const auto found = std::ranges::find(checkpoints, name.id, &Checkpoint::id);
  return found == checkpoints.end() ? nullptr : &*found;
}

RestorePoint ExperimentState::restore_point(const TrialState& trial) const {
  const Checkpoint* own = trial.latest_checkpoint();
  const std::int64_t saved_at = own != nullptr ? own->progress.last->iteration : 0;
  const Inheritance* inherited = trial.inheritance;
  for (; inherited != nullptr && inherited->iteration() >= saved_at;
       inherited = inherited->previous) {
    if (find(inherited->source) == nullptr) continue;
    return {.checkpoint = inherited->source,
            .donor = inherited->source.trial,
            .inheritance = inherited,
            .progress = inherited->progress};
  }
  if (own == nullptr) return {};
  return {.checkpoint = CheckpointName{.trial = trial.id, .id = own->id},
          .donor = std::nullopt,
          .inheritance = inherited,
          .progress = own->progress};
}

void ExperimentState::take(const ExperimentRecalled& /*fact*/) const {
  if (!trials_.empty()) throw Error("an earlier experiment is recalled after the first trial");
}

void ExperimentState::take(const TrialCreated& fact) {
  expect(std::cmp_equal(fact.trial.value, trials_.size()), fact.trial, "is created out of turn");
  auto rerun = fact.rerun ? std::make_shared<const Rerun>(Rerun::from_json(*fact.rerun)) : nullptr;
  TrialState& trial = trials_.emplace_back();
  trial.rerun = std::move(rerun);
  trial.id = fact.trial;
  trial.config = fact.config;
  ++counts_.at(static_cast<std::size_t>(pending));
}

void ExperimentState::take(const TrialStarted& fact) {
  TrialState& trial = edit(fact.trial, {pending, paused});
  expect(fact.attempt == trial.attempts, trial.id, "skips or repeats an attempt");
  RestorePoint point = restore_point(trial);
  expect(fact.donor == point.donor &&
             (point.checkpoint ? fact.checkpoint == point.checkpoint->id : !fact.checkpoint),
         trial.id, "does not start from its latest checkpoint");
  if (point.progress.last != trial.progress.last) trial.is_at_limit = false;
  trial.progress = std::move(point.progress);
  set_inheritance(trial, point.inheritance);
  ++trial.attempts;
  trial.needs_new_worker = false;
  set_status(trial, running);
}

void ExperimentState::take(const ResultReported& fact) {
  TrialState& trial = edit(fact.trial, {running});
  expect(fact.result.iteration == trial.iteration() + 1, trial.id, "skips or repeats an iteration");
  Progress& progress = trial.progress;
  update_unbeaten(trial, progress.advance(trial.id, fact.result, objective_));
  if (trial.iteration() > trial.split_at) trial.most_lanes.reset();
  trial.has_lacked_checkpoint |= fact.result.lacks_checkpoint;
  if (progress.scored == progress.last && trial.first_saveable == 0 &&
      !fact.result.lacks_checkpoint)
    trial.first_saveable = trial.iteration();
  count_latest_result(trial);
}

void ExperimentState::take(const CheckpointCommitted& fact) {
  TrialState& trial = edit(fact.trial, {running, terminated});
  expect(trial.progress.last != nullptr, trial.id, "has a checkpoint before any result");
  expect(fact.checkpoint >= trial.next_checkpoint, trial.id, "uses a checkpoint's number again");
  trial.checkpoints.push_back(
      {.id = fact.checkpoint, .progress = trial.progress, .is_after_loop = fact.is_after_loop});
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

void ExperimentState::take(const TrialExploited& fact) {
  TrialState& trial = edit(fact.trial, {pending, paused});
  expect(trial.progress.last != nullptr, trial.id, "exploits another before any result");
  const CheckpointName source{.trial = fact.donor, .id = fact.checkpoint};
  const Checkpoint* checkpoint = find(source);
  if (checkpoint == nullptr) reject(trial.id, "exploits a checkpoint that does not exist");
  const std::int64_t source_iteration = checkpoint->progress.last->iteration;
  Progress progress = trial.progress;
  progress.lineage_peak = checkpoint->progress.lineage_peak;
  progress.lineage_peak_score = checkpoint->progress.lineage_peak_score;
  progress.lineage_peak_trial = checkpoint->progress.lineage_peak_trial;
  inheritances_.push_back(std::make_unique<Inheritance>(
      Inheritance{.config = fact.config,
                  .progress = std::move(progress),
                  .source = source,
                  .source_iteration = source_iteration,
                  .of_donor = this->trial(fact.donor).inheritance_at(source_iteration),
                  .previous = trial.inheritance}));
  set_inheritance(trial, inheritances_.back().get());
}

void ExperimentState::take(const TrialsWoken& fact) {
  for (const TrialId id : fact.trials) {
    const TrialState& trial = edit(id, {pending, paused, terminated});
    expect(trial.status != terminated || trial.end_reason == EndReason::passed_over, id,
           "is woken after its end");
  }
  for (const TrialId id : fact.trials) {
    TrialState& trial = edit(id, {pending, paused, terminated});
    trial.end_reason.reset();
    set_status(trial, pending);
  }
}

void ExperimentState::take(const LimitReached& fact) {
  TrialState& trial = edit(fact.trial, {running});
  expect(trial.progress.last != nullptr, trial.id, "reaches a limit before any result");
  trial.is_at_limit = true;
}

void ExperimentState::take(const TrialEnded& fact) {
  TrialState& trial = edit(fact.trial, {pending, running, paused, terminated, error});
  expect(fact.reason != EndReason::stop_condition || trial.progress.last, trial.id,
         "meets `stop` before any result");
  expect(!fact.summary || trial.progress.last, trial.id, "has a summary before any result");
  // A clone that had no step left to take ends with the config that its results came from.
  if (fact.reason == EndReason::finished)
    set_inheritance(trial, trial.inheritance_at(trial.iteration()));
  if (!is_provisional(fact.reason) && fact.reason != EndReason::passed_over) {
    // Results beyond this end are void if they are an interrupted attempt's. Those of a training
    // that had finished stay, even if its extension now ends early.
    if (trial.progress.last && trial.result_count() > trial.ended_at) discard_results_ahead(trial);
    if (trial.summary_returned_at < trial.iteration()) trial.summary.reset();
    trial.ended_at = trial.result_count();
  }
  trial.end_reason = fact.reason;
  trial.error.clear();
  // A trial that a budget ended at its limit can still finish on a resume.
  trial.is_at_limit = trial.is_at_limit && is_provisional(fact.reason);
  if (fact.error) trial.error_after_limit = *fact.error;
  if (fact.summary) set_summary(trial, *fact.summary, objective_);
  set_status(trial, terminated);
}

void ExperimentState::take(const AttemptFailed& fact) {
  TrialState& trial = edit(fact.trial, {pending, running, paused, terminated});
  trial.needs_new_worker = fact.decision == RetryDecision::retry_fresh;
  if (fact.decision == RetryDecision::retry_split) {
    trial.most_lanes = std::max<std::int64_t>((fact.lanes.value_or(1) + 1) / 2, 1);
    trial.split_at = std::max(trial.split_at, trial.result_count());
  } else if (!trial.needs_new_worker) {
    ++(fact.decision == RetryDecision::retry_larger ? trial.enlargements : trial.failures);
  }
  if (fact.decision == RetryDecision::give_up) trial.error = fact.error;
  trial.is_at_limit = false;
  set_status(trial, fact.decision == RetryDecision::give_up ? error : pending);
}

void ExperimentState::take(const TrialReopened& fact) {
  TrialState& trial = edit(fact.trial, {terminated, error});
  trial.failures = 0;
  trial.error_after_limit.clear();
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

void ExperimentState::set_inheritance(TrialState& trial, const Inheritance* inheritance) {
  if (inheritance == trial.inheritance) return;
  // They were trained under a config that the trial no longer has at those iterations.
  discard_results_ahead(trial);
  if (!trial.first_config) trial.first_config = trial.config;
  trial.config = trial.config_under(inheritance);
  trial.inheritance = inheritance;
}

void ExperimentState::count_latest_result(TrialState& trial) {
  const std::int64_t iteration = trial.iteration();
  if (iteration <= trial.result_count()) {
    superseded_ = {.trial = trial.id, .first = iteration, .last = iteration};
  } else {
    ++result_count_;
  }
  if (trial.summary && trial.summary->iteration == iteration) trial.summary.reset();

  if (iteration >= trial.result_count()) {
    trial.reported = trial.progress;
    return;
  }

  const Progress old = std::exchange(trial.reported, trial.progress);
  const auto is_ahead = [&](const auto& result) { return result && result->iteration > iteration; };
  trial.reported.last = old.last;
  if (is_ahead(old.scored)) trial.reported.scored = old.scored;
  if (is_ahead(old.measured)) trial.reported.measured = old.measured;
  const auto consider = [&](const RatedResult& each) {
    if (is_ahead(each.result)) trial.reported.consider(each);
  };
  std::ranges::for_each(trial.unbeaten, consider);
  if (old.front) std::ranges::for_each(*old.front, consider);
  if (old.scored) consider({.rating = objective_.rate(*old.scored).value(), .result = old.scored});
}

void ExperimentState::discard_results_ahead(TrialState& trial) {
  if (trial.result_count() == trial.iteration()) return;
  superseded_ = {.trial = trial.id, .first = trial.iteration() + 1, .last = trial.result_count()};
  result_count_ -= trial.result_count() - trial.iteration();
  trial.reported = trial.progress;
  std::erase_if(trial.unbeaten,
                [&](const auto& each) { return each.result->iteration > trial.iteration(); });
  trial.summary.reset();
}

}  // namespace tune
