#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "tune/config/experiment.hpp"
#include "tune/controller/leaderboard.hpp"
#include "tune/core/observer.hpp"

namespace tune {

/// Decides when trials are saved, and which checkpoints may go. docs/checkpoints.md has the rules.
class CheckpointPolicy final : public Observer {
 public:
  /// A save is `needed` if a later attempt or a clone will start from it. `brought` is `going_on`
  /// for a result that has come with a checkpoint of the trainable's own.
  enum class Occasion : std::uint8_t { going_on, brought, needed, ending };

  CheckpointPolicy(const CheckpointSettings& settings, const Objective& objective);

  /// Whether to save `trial` at its latest result.
  [[nodiscard]] bool wants_save(const TrialState& trial, Occasion occasion,
                                const ExperimentState& state) const;
  /// Whether to save a function that is returning a summary, where `wants_save` would not.
  [[nodiscard]] bool wants_save_after_loop(const TrialState& trial, bool can_save_result,
                                           const ExperimentState& state) const;

  /// Where saves are slow, the periodic ones are spaced further.
  void count_saving(double seconds) { last_save_s_ = seconds; }

  /// The checkpoints that nothing needs, now that `trial` has changed.
  std::set<CheckpointName> surplus(const TrialState& trial, const ExperimentState& state,
                                   const Scheduler& scheduler);

  void on_checkpoint_committed(const CheckpointCommitted& fact,
                               const ExperimentState& state) override;
  void on_checkpoint_dropped(const CheckpointDropped& fact, const ExperimentState& state) override;
  void on_trial_exploited(const TrialExploited& fact, const ExperimentState& state) override;
  void on_trial_ended(const TrialEnded& fact, const ExperimentState& state) override;
  void on_trial_started(const TrialStarted& fact, const ExperimentState& state) override;
  void on_attempt_failed(const AttemptFailed& fact, const ExperimentState& state) override;

 private:
  [[nodiscard]] bool is_due(const Result& result, const Result* saved, bool is_brought) const;
  void rank(const TrialState& trial, const ExperimentState& state);
  void enter(Leaderboard& board, Moment moment, const Objective& objective,
             bool is_demoted = false);
  void withdraw(CheckpointName name);
  void recheck(const std::vector<CheckpointName>& names) {
    to_recheck_.insert(names.begin(), names.end());
  }
  /// Whether a running trial can lose its lead without being beaten: its last result or its summary
  /// may be worse than its best.
  [[nodiscard]] bool are_leads_provisional(const Objective& objective) const {
    return objective.ranks_by_last() || has_scored_summaries_;
  }
  [[nodiscard]] bool is_unrated_peak(const Result& result, const TrialState& trial,
                                     const ExperimentState& state) const;
  [[nodiscard]] std::int64_t own_allowance(const TrialState& trial) const;
  [[nodiscard]] bool is_within_allowance(const Checkpoint& checkpoint,
                                         const TrialState& trial) const;
  [[nodiscard]] bool is_needed(CheckpointName name, const ExperimentState& state) const;

  CheckpointSettings settings_;
  std::int64_t keep_unfinished_;
  std::int64_t keep_finished_;
  // `results_` ranks all trials' checkpoints by scope "all". `finals_` ranks those of ended trials
  // by the config's scope.
  Leaderboard results_;
  Leaderboard finals_;
  bool has_scored_summaries_ = false;
  // A function may end with `return {"accuracy": best, "latency": measure()}`. Nothing ranks that
  // result until then, so each trial's peak is saved, unless a trial has shown another habit.
  bool may_return_peaks_;
  bool has_returned_a_peak_ = false;
  std::set<TrialId> clones_;
  // Checkpoints that dropped out of the best, or were kept only because they were pinned. Each call
  // of `surplus` checks them again.
  std::set<CheckpointName> to_recheck_;
  double last_save_s_ = 0;
};

}  // namespace tune
