#pragma once

#include <optional>
#include <string>

#include "tune/config/experiment.hpp"
#include "tune/controller/checkpoint_policy.hpp"
#include "tune/controller/metric_check.hpp"
#include "tune/controller/running_attempt.hpp"
#include "tune/execution/pool/pool.hpp"
#include "tune/store/store.hpp"

namespace tune {

/// Turns what happens to attempts into facts for the journal, and drops the checkpoints that those
/// facts make unnecessary.
class Recorder {
 public:
  Recorder(const Experiment& experiment, CheckpointPolicy& policy, Store& store,
           MetricCheck& metric_check, Warn warn)
      : experiment_(&experiment),
        policy_(&policy),
        store_(&store),
        metric_check_(&metric_check),
        warn_(std::move(warn)) {}

  void record_start(RunningAttempt& running, Pool::Location location);
  /// Records nothing if the metric is no number, and returns that complaint.
  std::optional<std::string> record_result(RunningAttempt& running, Json metrics, double seconds);
  /// With the checkpoint that the verdict waited for, if any.
  void record_verdict(const RunningAttempt& running, std::optional<CheckpointId> checkpoint = {});
  void record_end(const TrialEnded& fact);
  /// For an attempt that was cut short through no fault of its trial.
  void record_pause(TrialId trial);
  void record_failure(TrialId trial, const std::string& error, RetryDecision decision,
                      std::optional<std::int64_t> lanes = {});
  /// For an error in the code after a loop. The trial ends with its results.
  void record_late_error(TrialId trial, const std::string& error, EndReason reason);

  /// Appends to the trial's error.txt.
  void write_error_file(const RunningAttempt& running, const attempt::Fail& fail);
  void drop_surplus_checkpoints(TrialId trial);

 private:
  void end_trial(const TrialEnded& fact);

  const Experiment* experiment_;
  CheckpointPolicy* policy_;
  Store* store_;
  MetricCheck* metric_check_;
  Warn warn_;
};

}  // namespace tune
