#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "tune/config/experiment.hpp"
#include "tune/controller/checkpoint_policy.hpp"
#include "tune/controller/driver_calls.hpp"
#include "tune/controller/failure_rules.hpp"
#include "tune/controller/failure_streak.hpp"
#include "tune/controller/fresh_retries.hpp"
#include "tune/controller/judge.hpp"
#include "tune/controller/metric_check.hpp"
#include "tune/controller/outcome.hpp"
#include "tune/controller/planner.hpp"
#include "tune/controller/recorder.hpp"
#include "tune/controller/running_attempt.hpp"
#include "tune/controller/start_chooser.hpp"
#include "tune/controller/startup_failures.hpp"
#include "tune/controller/trial_queue.hpp"
#include "tune/controller/warnings.hpp"
#include "tune/core/loop.hpp"
#include "tune/execution/pool/pool.hpp"
#include "tune/store/store.hpp"

namespace tune {

/// Runs an experiment on one thread. It feeds each event to an attempt's state machine, performs
/// the effects, and then fills the free slots from the queue. It leaves processes to the pool,
/// files to the store and time to the loop. Each fact is journalled before a worker hears of what
/// follows from it. If anything throws on the loop, the run is over and can be resumed.
class TuneController final : private Pool::Listener {
 public:
  struct Callbacks {
    Warn warn;
    /// Several times a second.
    std::function<void()> on_tick;
    /// Once, after which the loop should stop.
    std::function<void(const Outcome&)> on_done;
  };

  /// The searcher, the scheduler, `policy` and `driver` must be among the store's observers.
  TuneController(const Experiment& experiment, CheckpointPolicy& policy, DriverCalls& driver,
                 Store& store, Pool& pool, Loop& loop, Callbacks callbacks);

  void start(bool retry_errored);
  /// Shows it, and journals it unless the experiment has one of that topic.
  void warn(const WarningRaised& warning) {
    if (!warnings_.raise(warning)) callbacks_.warn(warning.text);
  }

  /// The first call saves each running trial at its next report. The second stops now.
  void interrupt();
  /// As the first interrupt does, however often it is called.
  void stop_gently();

  /// The node takes no more trials. Those that fail there go on elsewhere, at no cost of a retry.
  void give_up_node(std::size_t node);

 private:
  enum class Phase : std::uint8_t {
    running,
    /// No attempt begins, and the running ones are paused at their next report.
    stopping,
    /// All workers have gone, and the store finishes its writing.
    closing,
    done
  };
  using AttemptId = protocol::AttemptId;
  using Answer = attempt::Answer;

  // The run: tune_controller.cpp

  void on_ready(AttemptId id) override;
  void on_message(AttemptId id, protocol::Message message) override;
  void on_failure(AttemptId id, Failure failure) override;
  void on_warning(const std::string& warning) override { callbacks_.warn(warning); }
  void on_room() override { after_event(); }
  void on_tick();
  void on_event(TrialId trial, attempt::Event event);
  void after_event();

  void fill_slots();
  void launch_next();
  [[nodiscard]] bool has_lanes() const { return experiment_->resources.lanes > 1; }
  void step_lanes();
  [[nodiscard]] bool must_free_its_lane(const RunningAttempt& running) const;
  void enforce_deadlines();
  void announce_concurrency();
  [[nodiscard]] bool are_slots_taken() const;
  /// Whether the results so far, and the next one of each attempt, use up `iteration_budget`.
  [[nodiscard]] bool is_budget_taken() const;
  [[nodiscard]] bool has_trials_to_start() const;
  [[nodiscard]] Pool::Request next_request() const;
  [[nodiscard]] std::optional<std::string> reason_to_give_up() const;
  [[nodiscard]] std::optional<Outcome> outcome_if_idle() const;

  void stop(Outcome outcome);
  void close();
  void end_trials(EndReason reason);
  void finish();

  // One attempt's effects: attempt_effects.cpp

  /// Forgets the attempt if that ends it.
  void feed(RunningAttempt& running, attempt::Event event);
  Answer perform(RunningAttempt& running, attempt::ChooseStart effect);
  Answer perform(RunningAttempt& running, attempt::RecordStart effect);
  Answer perform(RunningAttempt& running, attempt::Send effect);
  Answer perform(RunningAttempt& running, attempt::JudgeResult effect);
  Answer perform(RunningAttempt& running, const attempt::JudgeLateResult& effect);
  Answer perform(RunningAttempt& running, attempt::JudgeReturn effect);
  Answer perform(RunningAttempt& running, attempt::RecordVerdict effect);
  Answer perform(RunningAttempt& running, attempt::CommitSave effect);
  Answer perform(RunningAttempt& running, attempt::DiscardSave effect);
  Answer perform(RunningAttempt& running, const attempt::KillWorker& effect);
  Answer perform(RunningAttempt& running, attempt::Complete effect);
  Answer perform(RunningAttempt& running, const attempt::Fail& effect);
  Answer perform(RunningAttempt& running, attempt::Cancel effect);
  attempt::Verdict judge_result(RunningAttempt& running, Judge::ResultContext now);
  void record_verdict(const RunningAttempt& running, std::optional<CheckpointId> checkpoint);
  void charge(const RunningAttempt& running, const attempt::Fail& fail, FailureRule::Cost cost);
  void requeue(TrialId trial, Turn turn);
  [[noreturn]] void throw_disk_full(TrialId trial) const;

  const Experiment* experiment_;
  CheckpointPolicy* policy_;
  DriverCalls* driver_;
  Store* store_;
  Pool* pool_;
  Loop* loop_;
  Callbacks callbacks_;

  TrialQueue queue_;
  MetricCheck metric_check_;
  FailureStreak streak_;
  StartupFailures startup_failures_;
  FreshRetries fresh_retries_;
  Warnings warnings_;
  Judge judge_;
  StartChooser start_chooser_;
  Recorder recorder_;
  Planner planner_;
  std::map<TrialId, RunningAttempt> attempts_;

  Phase phase_ = Phase::running;
  // Both are set when the run begins to stop.
  Outcome outcome_;
  double stopping_since_ = 0;
  bool was_interrupted_ = false;
  int interrupts_ = 0;
};

}  // namespace tune
