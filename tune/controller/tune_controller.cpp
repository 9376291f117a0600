#include "tune/controller/tune_controller.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "tune/controller/resumption.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

constexpr double tick_s = 0.1;
// A trial with nothing to save gains only one result by going on to its next report.
constexpr double grace_without_state_s = 2;

}  // namespace

TuneController::TuneController(const Experiment& experiment, CheckpointPolicy& policy, Store& store,
                               Pool& pool, Loop& loop, Callbacks callbacks)
    : experiment_(&experiment),
      policy_(&policy),
      store_(&store),
      pool_(&pool),
      loop_(&loop),
      callbacks_(std::move(callbacks)),
      sanity_(experiment, store.state()) {
  pool.set_listener(*this);
}

void TuneController::start(bool retry_errored) {
  tell_scale();
  take_up_trials(*experiment_, *store_, retry_errored);
  for (const TrialState& trial : store_->state().trials()) {
    if (trial.has_ended() && trial.end_reason != EndReason::passed_over) continue;
    offer_to_scheduler(trial.id);
    if (!trial.has_ended() && !held_.contains(trial.id)) waiting_.push_back(trial.id);
  }
  for (const TrialState& trial : store_->state().trials()) drop_surplus(trial.id);
  if (experiment_->is_out_of_time(store_->state().elapsed_s())) {
    callbacks_.warn(
        "the time budget is spent. To go on, raise it with --set time_budget_s=SECONDS.");
  }
  advance();
  loop_->after(tick_s, [this] { tick(); });
}

void TuneController::interrupt() {
  if (++interrupts_ == 1) {
    stop_gently();
    return;
  }
  while (!attempts_.empty()) abandon(attempts_.begin()->second);
  store_->sync_now();
  finish();
}

void TuneController::stop_gently() {
  if (std::exchange(was_interrupted_, true)) return;
  wind_down({.ending = Ending::interrupted, .error = ""});
  callbacks_.warn(fmt::format(
      "stopping. Running trials have up to {} s to report and save; interrupt again to stop now.",
      experiment_->shutdown_grace_s));
  advance();
}

void TuneController::give_up_node(std::size_t node) {
  pool_->give_up_node(node);
  tell_scale();
}

void TuneController::tell_scale() {
  experiment_->scheduler->prepare(
      {.trials =
           std::max<std::int64_t>(experiment_->max_trials, std::ssize(store_->state().trials())),
       .slots = std::max<std::int64_t>(pool_->slots(experiment_->resources), 1)});
}

void TuneController::tick() {
  if (is_done_) return;
  enforce_deadlines();
  advance();
  store_->tick();
  callbacks_.on_tick();
  loop_->after(tick_s, [this] { tick(); });
}

// Follows every event that may free a slot or end the run.
void TuneController::advance() {
  if (experiment_->is_out_of_time(store_->elapsed_s())) {
    wind_down({.ending = Ending::time_budget, .error = ""});
  }
  if (auto error = sanity_.missing_name(false)) {
    wind_down({.ending = Ending::failed, .error = std::move(*error)});
  }
  if (!outcome_) fill_slots();
  if (outcome_ && attempts_.empty()) close();
  store_->flush();
}

void TuneController::fill_slots() {
  consult_scheduler();
  while (has_trials_left() && !sanity_.only_failures() && make_room()) {
    if (!waiting_.empty()) {
      launch_next();
    } else if (!create_trial()) {
      return;
    }
  }
  if (!attempts_.empty() || is_computing_) return;
  if (auto error = has_trials_left() ? sanity_.only_failures() : sanity_.missing_name(true)) {
    wind_down({.ending = Ending::failed, .error = std::move(*error)});
  } else if (!has_trials_left()) {
    pass_over_held();
    wind_down({.ending = Ending::completed, .error = ""});
  } else if (pool_->is_empty()) {
    wind_down({.ending = Ending::failed, .error = "the nodes that are left cannot hold a trial."});
  }
}

bool TuneController::has_trials_left() const {
  return !waiting_.empty() ||
         (!is_search_over_ && std::ssize(store_->state().trials()) < experiment_->max_trials);
}

// The first in line holds up the rest, so a trial that needs a larger share does get it.
bool TuneController::make_room() {
  const Resources request = waiting_.empty()
                                ? experiment_->resources
                                : resources_for(store_->state().trial(waiting_.front()));
  // A trial that lost its worker while the store was busy for it keeps its place for the retry.
  const auto is_lost = [](const auto& entry) { return entry.second.loss.has_value(); };
  return pool_->make_room(request) && std::ranges::none_of(attempts_, is_lost);
}

void TuneController::launch_next() {
  const TrialState& trial = store_->state().trial(waiting_.front());
  waiting_.pop_front();
  Attempt& attempt = attempts_[trial.id];
  attempt.id = {.trial = trial.id, .number = trial.attempts};
  enter(attempt, Phase::launching);
  if (pool_->acquire(attempt.id, resources_for(trial), store_->dir().log(trial.id))) {
    choose_checkpoint(attempt);
  }
}

// False if the searcher is not ready.
bool TuneController::create_trial() {
  if (is_computing_) return false;
  const TrialId trial{std::ssize(store_->state().trials())};
  Suggestion suggestion = experiment_->searcher->suggest(trial, store_->state());
  if (auto* config = std::get_if<Config>(&suggestion)) {
    if (!config->json().is_object()) throw Error("the searcher's config is not an object.");
    store_->record(TrialCreated{.trial = trial, .config = std::move(*config)});
    waiting_.push_back(trial);
  } else if (std::holds_alternative<Exhausted>(suggestion)) {
    is_search_over_ = true;
    callbacks_.warn(fmt::format("the search space is spent after {}.",
                                counted(static_cast<double>(trial.value), "trial")));
    consult_scheduler();
  } else if (const auto* compute = std::get_if<Compute>(&suggestion)) {
    perform(*compute);
  } else if (attempts_.empty()) {
    settle_for_searcher();
    return true;
  }
  return !std::holds_alternative<Wait>(suggestion);
}

void TuneController::wind_down(Outcome outcome) {
  if (outcome_) return;
  outcome_ = std::move(outcome);
  winding_down_since_ = loop_->now();
}

void TuneController::enforce_deadlines() {
  const double now = loop_->now();
  const double timeout_s = experiment_->iteration_timeout_s;
  for (auto next = attempts_.begin(); next != attempts_.end();) {
    Attempt& attempt = (next++)->second;
    if (attempt.awaits_store()) continue;
    double grace_s = attempt.phase == Phase::launching ? 0 : experiment_->shutdown_grace_s;
    if (attempt.phase == Phase::training && !attempt.can_save) {
      grace_s = std::min(grace_s, grace_without_state_s);
    }
    if (outcome_ && now - winding_down_since_ >= grace_s) {
      abandon(attempt);
    } else if (now - attempt.since > timeout_s) {
      expel(attempt, fmt::format("timed out: it took more than iteration_timeout_s ({} s) while {}",
                                 timeout_s, attempt.activity()));
    }
  }
}

void TuneController::close() {
  pool_->dismiss_idle();
  if (!pool_->is_empty() || std::exchange(is_closing_, true)) return;
  if (outcome_ && outcome_->ending == Ending::time_budget) {
    for (const TrialState& trial : store_->state().trials()) {
      if (!trial.has_ended()) {
        end_trial({.trial = trial.id, .reason = EndReason::time_budget});
        drop_surplus(trial.id);
      }
    }
  }
  store_->close([this] { finish(); });
}

void TuneController::finish() {
  if (!std::exchange(is_done_, true)) callbacks_.on_done(outcome_.value_or(Outcome{}));
}

void TuneController::enter(Attempt& attempt, Phase phase) {
  attempt.phase = phase;
  attempt.since = loop_->now();
}

void TuneController::order(Attempt& attempt, Phase phase, protocol::Order order) {
  store_->flush();
  enter(attempt, phase);
  pool_->send(attempt.id.trial, std::move(order));
}

const TrialState& TuneController::trial_of(const Attempt& attempt) const {
  return store_->state().trial(attempt.id.trial);
}

Resources TuneController::resources_for(const TrialState& trial) const {
  return pool_->allocator().enlarged(experiment_->resources, trial.enlargements);
}

}  // namespace tune
