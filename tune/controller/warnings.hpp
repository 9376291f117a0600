#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tune/config/experiment.hpp"
#include "tune/controller/running_attempt.hpp"
#include "tune/controller/shared_files.hpp"
#include "tune/store/store.hpp"

namespace tune {

/// Warns of the user's own slips, which tune cannot tell from intent. Each topic is warned of once
/// in an experiment, and the journal keeps the warning for `status` and the report.
class Warnings {
 public:
  Warnings(const Experiment& experiment, Store& store, Warn warn)
      : experiment_(&experiment), store_(&store), warn_(std::move(warn)) {}

  /// Returns false, and does nothing, if the experiment has a warning of that topic.
  bool raise(const WarningRaised& warning);

  void on_run_started();
  void on_attempt_launched(TrialId trial);
  /// For an attempt that has ended well, once that is journalled.
  void on_attempt_completed(const RunningAttempt& running, const protocol::Finished& finished);
  /// For every attempt, and last.
  void on_attempt_ended(TrialId trial) { shared_files_.on_attempt_ended(trial, {}); }
  /// `error` is the one that a retry on a new worker has cured.
  void on_leak(TrialId trial, const std::string& error);
  void on_stack_failed(const Failure& failure);
  /// For a run that has nothing left to do.
  void on_run_over();

 private:
  void check_restarts(const RunningAttempt& running, const TrialState& trial);
  void check_checkpoints(const TrialState& trial);
  void check_files(TrialId trial, const std::vector<std::string>& changed);
  void check_mode();
  void check_winner() const;
  void warn_of_borrowed_score(const TrialState& trial);
  void warn_of_no_exploit(const std::string& end);

  const Experiment* experiment_;
  Store* store_;
  Warn warn_;
  SharedFiles shared_files_;
  // Of the attempts whose functions have returned: how many there were, and up to two of the
  // iterations that they began at and of the numbers of results that they reported.
  std::int64_t returns_ = 0;
  std::set<std::int64_t> starts_;
  std::set<std::int64_t> lengths_;
  std::int64_t next_mode_check_ = 8;
};

}  // namespace tune
