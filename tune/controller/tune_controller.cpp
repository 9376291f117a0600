#include "tune/controller/tune_controller.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tune/controller/resumption.hpp"
#include "tune/core/inheritance.hpp"

namespace tune {
namespace {

constexpr double tick_s = 0.1;
// A trial with nothing to save gains only one result by going on to its next report.
constexpr double grace_without_state_s = 2;

Outcome failed(std::string error) { return {.ending = Ending::failed, .error = std::move(error)}; }

}  // namespace

TuneController::TuneController(const Experiment& experiment, CheckpointPolicy& policy,
                               DriverCalls& driver, Store& store, Pool& pool, Loop& loop,
                               Callbacks callbacks)
    : experiment_(&experiment),
      policy_(&policy),
      driver_(&driver),
      store_(&store),
      pool_(&pool),
      loop_(&loop),
      callbacks_(std::move(callbacks)),
      metric_check_(experiment, store.state()),
      streak_(experiment, store.state(), loop.now()),
      warnings_(experiment, store, callbacks_.warn),
      judge_(experiment, policy, store),
      start_chooser_(experiment, store, callbacks_.warn),
      recorder_(experiment, policy, store, metric_check_, callbacks_.warn),
      planner_(experiment, store, recorder_, queue_, driver, loop,
               {.warn = callbacks_.warn,
                .on_computed = [this] { after_event(); },
                .is_running = [this] { return phase_ == Phase::running; }}) {
  pool.set_listener(*this);
}

void TuneController::start(bool retry_errored) {
  announce_concurrency();
  warnings_.on_run_started();
  driver_->begin([this](Ending ending) {
    was_interrupted_ |= ending == Ending::interrupted;
    stop({.ending = ending});
  });
  reopen_trials(*experiment_, *store_, retry_errored, callbacks_.warn);
  planner_.queue_existing_trials();
  for (const TrialState& trial : store_->state().trials())
    recorder_.drop_surplus_checkpoints(trial.id);
  after_event();
  loop_->after(tick_s, [this] { on_tick(); });
}

void TuneController::interrupt() {
  if (++interrupts_ == 1) {
    stop_gently();
    return;
  }
  if (phase_ == Phase::stopping && outcome_.ending != Ending::failed)
    outcome_.ending = Ending::interrupted;  // what `close` records is left to a resume
  while (!attempts_.empty()) feed(attempts_.begin()->second, attempt::Cancelled{});
  store_->sync_now();
  finish();
}

void TuneController::stop_gently() {
  if (std::exchange(was_interrupted_, true)) return;
  stop({.ending = Ending::interrupted});
  callbacks_.warn(fmt::format(
      "stopping. Running trials have up to {} s to report and save; interrupt again to stop now.",
      experiment_->shutdown_grace_s));
  after_event();
}

void TuneController::give_up_node(std::size_t node) {
  pool_->give_up_node(node);
  announce_concurrency();
}

void TuneController::on_ready(AttemptId id) { on_event(id.trial, attempt::WorkerReady{}); }

void TuneController::on_message(AttemptId id, protocol::Message message) {
  on_event(id.trial, attempt::to_event(std::move(message)));
}

void TuneController::on_failure(AttemptId id, Failure failure) {
  on_event(id.trial, attempt::WorkerFailed{std::move(failure)});
}

void TuneController::on_tick() {
  if (phase_ == Phase::done) return;
  enforce_deadlines();
  after_event();
  store_->tick();
  callbacks_.on_tick();
  loop_->after(tick_s, [this] { on_tick(); });
}

void TuneController::on_event(TrialId trial, attempt::Event event) {
  feed(attempts_.at(trial), std::move(event));
  after_event();
}

// The one place where slots are filled and the run moves to its next phase.
void TuneController::after_event() {
  if (experiment_->is_out_of_time(store_->elapsed_s())) stop({.ending = Ending::time_budget});
  if (judge_.has_found_missing_state()) stop(failed(experiment_->describe_missing_state()));
  if (auto error = metric_check_.missing_name(false)) stop(failed(std::move(*error)));

  if (phase_ == Phase::running) {
    fill_slots();
    if (auto outcome = outcome_if_idle()) stop(std::move(*outcome));
  }
  step_lanes();
  if (phase_ == Phase::stopping && attempts_.empty()) {
    pool_->dismiss_idle();
    if (pool_->is_empty()) close();
  }
  store_->flush();
  driver_->tell_ends();
}

// The first in line holds up the rest, so a trial that needs a larger share of a GPU does get it.
void TuneController::fill_slots() {
  queue_.advance_to(loop_->now());
  if (!experiment_->is_out_of_iterations(store_->state())) {
    planner_.run_scheduler_actions();
    if (attempts_.empty() && !planner_.has_trials_left()) planner_.reopen_trials_cut_by_budget();
  }
  while (has_trials_to_start() && !queue_.is_cooling_down() && pool_->make_room(next_request()) &&
         !are_slots_taken() && !reason_to_give_up()) {
    if (queue_.next()) {
      launch_next();
    } else if (!planner_.create_trial()) {
      return;
    }
  }
}

void TuneController::launch_next() {
  const Pool::Request request = next_request();
  const TrialState& trial = store_->state().trial(queue_.take());
  RunningAttempt& running = attempts_[trial.id];
  running.id = {.trial = trial.id, .number = trial.attempts};
  running.launched_at = running.ordered_at = loop_->now();
  warnings_.on_attempt_launched(trial.id);
  running.has_new_worker =
      !pool_->acquire(running.id, request, trial.config, store_->dir().log(trial.id));
  if (!running.has_new_worker) feed(running, attempt::WorkerReady{});
}

// After the slots are filled, so that a new trial takes a stopped one's lane with no step lost.
void TuneController::step_lanes() {
  if (!has_lanes()) return;
  for (const AttemptId id : pool_->step_lanes(planner_.is_waiting()))
    attempts_.at(id.trial).ordered_at = loop_->now();
}

// A trial that is retried in a small stack would otherwise wait until its neighbours have ended.
bool TuneController::must_free_its_lane(const RunningAttempt& running) const {
  return running.state.can_save && pool_->is_in_the_way(running.id, next_request());
}

void TuneController::enforce_deadlines() {
  const double now = loop_->now();
  const double timeout_s = experiment_->iteration_timeout_s;
  for (auto next = attempts_.begin(); next != attempts_.end();) {
    RunningAttempt& running = (next++)->second;
    const attempt::State& state = running.state;
    if (attempt::awaits_controller(state.phase)) continue;
    double grace_s = state.phase == attempt::Phase::launching ? 0 : experiment_->shutdown_grace_s;
    // To give up a lane is to kill its neighbours too.
    if (state.phase == attempt::Phase::training && !state.can_save && !has_lanes())
      grace_s = std::min(grace_s, grace_without_state_s);
    if (phase_ == Phase::stopping && now - stopping_since_ >= grace_s) {
      feed(running, attempt::Cancelled{});
    } else if (now - running.ordered_at > timeout_s && !pool_->awaits_step(running.id)) {
      feed(running, attempt::TimedOut{fmt::format("iteration_timeout_s ({} s)", timeout_s)});
    }
  }
}

void TuneController::announce_concurrency() {
  const std::int64_t created = std::ssize(store_->state().trials());
  experiment_->scheduler->prepare(
      {.trials = std::max(experiment_->max_trials, created),
       .slots = std::max<std::int64_t>(pool_->slots(experiment_->resources), 1),
       .iteration_budget = experiment_->iteration_budget,
       .time_budget_s = experiment_->time_budget_s,
       .last_iteration = experiment_->last_iteration()});
}

// The pool may have room all the same. It limits workers, and not their lanes. And an attempt whose
// failure is held has lost its worker, but keeps its slot, so that the trials stay in order.
bool TuneController::are_slots_taken() const {
  const auto holds_failure = [](const auto& entry) {
    return entry.second.state.held_failure.has_value();
  };
  return (has_lanes() || std::ranges::any_of(attempts_, holds_failure)) &&
         std::ssize(attempts_) >= pool_->slots(experiment_->resources);
}

bool TuneController::is_budget_taken() const {
  const std::int64_t left = experiment_->iteration_budget - store_->state().result_count();
  const auto expects_result = [](const auto& entry) { return entry.second.state.expects_result(); };
  return left <= std::ssize(attempts_) && left <= std::ranges::count_if(attempts_, expects_result);
}

// The code after a trial's loop costs no iteration, and neither does one that is repeated.
bool TuneController::has_trials_to_start() const {
  if (!is_budget_taken()) return planner_.has_trials_left();
  if (!queue_.next()) return false;
  const TrialState& trial = store_->state().trial(*queue_.next());
  const auto saved = store_->state().restore_point(trial).progress.last;
  return trial.is_at_limit || (saved ? saved->iteration : 0) < trial.result_count();
}

Pool::Request TuneController::next_request() const {
  const auto next = queue_.next();
  if (!next) return {.resources = experiment_->resources};
  const TrialState& trial = store_->state().trial(*next);
  Pool::Request request{
      .resources = pool_->allocator().enlarged(experiment_->resources, trial.enlargements),
      .needs_new = trial.needs_new_worker};
  if (trial.most_lanes || trial.needs_new_worker)
    request.most_lanes = std::min(trial.most_lanes.value_or(1), request.resources.lanes);
  return request;
}

std::optional<std::string> TuneController::reason_to_give_up() const {
  const auto is_healthy = [](const auto& entry) { return entry.second.has_reported; };
  return streak_.reason_to_give_up(std::ranges::count_if(attempts_, is_healthy), loop_->now());
}

// How the run ends, if nothing is running and nothing more will.
std::optional<Outcome> TuneController::outcome_if_idle() const {
  if (!attempts_.empty() || planner_.is_waiting()) return std::nullopt;
  if (!has_trials_to_start()) {
    if (auto error = metric_check_.missing_name(true)) return failed(std::move(*error));
    const auto is_open = [](const TrialState& trial) {
      return !trial.has_ended() || trial.has_provisional_end();
    };
    const bool is_cut_short =
        planner_.has_trials_left() ||
        (is_budget_taken() && std::ranges::any_of(store_->state().trials(), is_open));
    return Outcome{.ending = is_cut_short ? Ending::iteration_budget : Ending::completed};
  }
  if (auto error = reason_to_give_up()) return failed(std::move(*error));
  if (pool_->slots(next_request().resources) == 0)
    return failed("the nodes that are left cannot hold a trial.");
  return std::nullopt;
}

// The first reason to stop is the run's outcome.
void TuneController::stop(Outcome outcome) {
  if (phase_ != Phase::running) return;
  phase_ = Phase::stopping;
  outcome_ = std::move(outcome);
  stopping_since_ = loop_->now();
}

void TuneController::close() {
  phase_ = Phase::closing;
  const Ending ending = outcome_.ending;
  if (ending == Ending::completed) planner_.pass_over_held_trials();
  if (ending == Ending::time_budget) end_trials(EndReason::time_budget);
  if (ending == Ending::iteration_budget) end_trials(EndReason::iteration_budget);
  if (ending == Ending::stop_all) end_trials(EndReason::stopper);
  if (ending != Ending::interrupted && ending != Ending::failed) warnings_.on_run_over();
  driver_->tell_ends();
  store_->close([this] { finish(); });
}

void TuneController::end_trials(EndReason reason) {
  for (const TrialState& trial : store_->state().trials()) {
    if (trial.has_ended()) continue;
    // A trial that only ever fails would otherwise pass for one that ran out of budget.
    if (const auto error = queue_.repeated_error(trial)) {
      recorder_.record_failure(trial.id, *error, RetryDecision::give_up);
    } else {
      recorder_.record_end({.trial = trial.id, .reason = reason});
    }
  }
}

void TuneController::finish() {
  if (std::exchange(phase_, Phase::done) != Phase::done) callbacks_.on_done(outcome_);
}

}  // namespace tune
