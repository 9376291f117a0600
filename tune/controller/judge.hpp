#pragma once

#include <optional>
#include <set>
#include <string>

#include "tune/config/experiment.hpp"
#include "tune/controller/checkpoint_policy.hpp"
#include "tune/controller/running_attempt.hpp"
#include "tune/store/store.hpp"

namespace tune {

/// Decides what a trial does next: by the limits first, then by the scheduler, and whether it is
/// saved by the checkpoint policy. It records nothing.
class Judge {
 public:
  Judge(const Experiment& experiment, const CheckpointPolicy& policy, const Store& store)
      : experiment_(&experiment), policy_(&policy), store_(&store) {}

  struct ResultContext {
    /// A trial that would train on is paused instead.
    bool must_pause = false;
    /// The same, and one that cannot be saved is stopped: `iteration_budget` is spent.
    bool is_over_budget = false;
    /// The report's.
    bool is_last = false;
    /// Whether the driver's stopper ends the trial here.
    bool is_stopped = false;
  };

  struct LateVerdict {
    attempt::Verdict verdict;
    /// A slip of the user's, which the journal keeps.
    std::optional<WarningRaised> warning;
    /// Only shown: a loop may well be longer than the limit.
    std::optional<std::string> notice;
  };

  /// For the attempt's latest result, which is already recorded.
  attempt::Verdict after_result(RunningAttempt& running, ResultContext now);
  /// For a result beyond the trial's limit. It is dropped, and the trial is stopped.
  LateVerdict after_late_result(const RunningAttempt& running, const Json& metrics);
  /// For a function that is returning, which is the last chance to save it.
  [[nodiscard]] attempt::Verdict before_return(const RunningAttempt& running,
                                               bool has_summary) const;

  /// Why a trial that has returned by itself has ended.
  [[nodiscard]] EndReason reason_to_end(const RunningAttempt& running) const;

  /// Whether the scheduler has needed a checkpoint of a trainable that tracks no state.
  [[nodiscard]] bool has_found_missing_state() const { return has_found_missing_state_; }

 private:
  attempt::Verdict regardless_of_budget(RunningAttempt& running, ResultContext now);
  /// The scheduler's decision. One that needs a checkpoint waits for a result that has one.
  Decision scheduler_decision(RunningAttempt& running);
  /// The verdict, with a save before it if the policy wants one.
  [[nodiscard]] attempt::Verdict with_save(const RunningAttempt& running, attempt::Verdict verdict,
                                           CheckpointPolicy::Occasion occasion) const;
  [[nodiscard]] attempt::Verdict ending(const RunningAttempt& running, attempt::Verdict::Next next,
                                        EndReason reason = {}) const;
  [[nodiscard]] protocol::Save save_order(const RunningAttempt& running) const;
  [[nodiscard]] bool may_finish(const RunningAttempt& running) const;
  [[nodiscard]] const TrialState& trial_of(const RunningAttempt& running) const {
    return store_->state().trial(running.id.trial);
  }

  const Experiment* experiment_;
  const CheckpointPolicy* policy_;
  const Store* store_;
  // The limits that a trial has trained on beyond. Later trials are stopped right there.
  std::set<std::string> overrun_limits_;
  bool has_found_missing_state_ = false;
};

}  // namespace tune
