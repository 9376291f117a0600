#pragma once

#include <cstdint>
#include <set>

#include "tune/controller/leaderboard.hpp"
#include "tune/core/observer.hpp"
#include "tune/spec/experiment.hpp"

namespace tune {

/// Decides when trials are saved, and which checkpoints may go. docs/checkpoints.md has the rules.
class CheckpointPolicy final : public Observer {
 public:
  /// A save is `needed` where something is to start from it.
  enum class Occasion : std::uint8_t { going_on, needed, ending };

  explicit CheckpointPolicy(const CheckpointSettings& settings);

  /// Whether to save `trial` at its latest result.
  [[nodiscard]] bool wants_save(const TrialState& trial, Occasion occasion,
                                const Objective& objective) const;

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
  void on_trial_reopened(const TrialReopened& fact, const ExperimentState& state) override;

 private:
  void rank_final(const TrialState& trial, const ExperimentState& state);
  [[nodiscard]] std::int64_t own_allowance(const TrialState& trial) const;
  [[nodiscard]] bool is_needed(CheckpointName name, const ExperimentState& state) const;

  CheckpointSettings settings_;
  std::int64_t keep_unfinished_;
  std::int64_t keep_finished_;
  // By their own results; and by the final scores of complete trials, where those decide the
  // winner.
  Leaderboard results_;
  Leaderboard finals_;
  std::set<TrialId> clones_;
  // Kept only because they were pinned. Any trial's change may lift that.
  std::set<CheckpointName> spared_;
  double last_save_s_ = 0;
};

}  // namespace tune
