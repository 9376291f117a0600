#pragma once

#include "tune/config/experiment.hpp"
#include "tune/controller/driver_calls.hpp"
#include "tune/controller/recorder.hpp"
#include "tune/controller/trial_queue.hpp"
#include "tune/core/loop.hpp"
#include "tune/store/store.hpp"

namespace tune {

/// Fills the queue: with new trials from the searcher, and with those that the scheduler wakes.
class Planner {
 public:
  struct Callbacks {
    Warn warn;
    /// A searcher's or scheduler's work off the loop has ended, so it can be asked again.
    Loop::Task on_computed;
    /// False once the run is stopping.
    std::function<bool()> is_running;
  };

  Planner(const Experiment& experiment, Store& store, Recorder& recorder, TrialQueue& queue,
          DriverCalls& driver, Loop& loop, Callbacks callbacks)
      : experiment_(&experiment),
        store_(&store),
        recorder_(&recorder),
        queue_(&queue),
        driver_(&driver),
        loop_(&loop),
        callbacks_(std::move(callbacks)) {}

  /// Queues the unfinished trials that a resume finds.
  void queue_existing_trials();
  /// Lets the scheduler hold a trial that could run, but does not.
  void offer_to_scheduler(TrialId trial);
  /// Does what the scheduler wants with the trials that it holds.
  void run_scheduler_actions() { run_scheduler_actions(false); }
  /// Asks the searcher for a trial. Returns false if it is no use to ask again before the next
  /// event.
  bool create_trial();
  /// Ends the trials that the scheduler holds. It may still wake them. Returns whether any ended.
  bool pass_over_held_trials();
  /// For when they had left the last iterations to attempts that then took none.
  void reopen_trials_cut_by_budget();

  /// Whether any trial waits, or is still to be created.
  [[nodiscard]] bool has_trials_left() const { return queue_->has_waiting() || can_create(); }
  [[nodiscard]] bool is_waiting() const { return is_waiting_; }

 private:
  [[nodiscard]] bool can_create() const;
  void run_scheduler_actions(bool is_searcher_waiting);
  void unblock_searcher();
  /// Calls `use` with the config: at once, or when the driver has completed it.
  void complete(TrialId trial, Config draft, const Config* donors, std::function<void(Config)> use);
  void perform(const Wake& wake);
  void perform(const Exploit& exploit);
  void perform(const Compute& compute);

  const Experiment* experiment_;
  Store* store_;
  Recorder* recorder_;
  TrialQueue* queue_;
  DriverCalls* driver_;
  Loop* loop_;
  Callbacks callbacks_;
  bool is_waiting_ = false;
  bool is_search_exhausted_ = false;
};

}  // namespace tune
