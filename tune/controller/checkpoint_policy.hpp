#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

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

  /// Saves that nobody asked for are kept to a small part of the time spent training.
  void count_training(double seconds) { training_s_ += seconds; }
  void count_saving(double seconds);

  /// The checkpoints that nothing needs, now that `trial` has changed.
  std::set<CheckpointName> surplus(const TrialState& trial, const ExperimentState& state,
                                   const Scheduler& scheduler);

  void on_checkpoint_committed(const CheckpointCommitted& fact,
                               const ExperimentState& state) override;
  void on_checkpoint_dropped(const CheckpointDropped& fact, const ExperimentState& state) override;

  void on_trial_exploited(const TrialExploited& fact, const ExperimentState& state) override;

 private:
  // Ordered best first, with ties broken as ExperimentState::best breaks them.
  using Rank = std::pair<double, CheckpointName>;

  [[nodiscard]] bool is_among_best(const Rank& rank) const;
  [[nodiscard]] std::int64_t own_allowance(const TrialState& trial) const;
  [[nodiscard]] bool is_needed(const TrialState& trial, CheckpointId checkpoint) const;

  CheckpointSettings settings_;
  std::int64_t keep_best_;
  std::int64_t keep_unfinished_;
  std::int64_t keep_finished_;
  std::set<Rank> ranking_;
  std::map<CheckpointName, double> losses_;
  std::set<TrialId> clones_;
  // Kept only because they were pinned. Any trial's change may lift that.
  std::set<CheckpointName> spared_;
  double training_s_ = 0;
  double saving_s_ = 0;
  double last_save_s_ = 0;
};

}  // namespace tune
