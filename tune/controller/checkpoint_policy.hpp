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
  /// What the trial does after the result at hand.
  enum class Occasion : std::uint8_t { going_on, pausing, ending };

  using Name = std::pair<TrialId, CheckpointId>;

  explicit CheckpointPolicy(const CheckpointSettings& settings);

  /// Whether to save `trial` at its latest result.
  [[nodiscard]] bool wants_save(const TrialState& trial, Occasion occasion,
                                const Objective& objective) const;

  /// Saves that nobody asked for are kept to a small part of the time spent training.
  void count_training(double seconds) { training_s_ += seconds; }
  void count_saving(double seconds);

  /// The checkpoints that nothing needs, now that `trial` has changed.
  [[nodiscard]] std::set<Name> surplus(const TrialState& trial, const ExperimentState& state) const;

  void on_checkpoint_committed(const CheckpointCommitted& fact,
                               const ExperimentState& state) override;
  void on_checkpoint_dropped(const CheckpointDropped& fact, const ExperimentState& state) override;

 private:
  // Ordered best first, with ties broken as ExperimentState::best breaks them.
  using Rank = std::pair<double, Name>;

  [[nodiscard]] bool is_among_best(const Rank& rank) const;
  [[nodiscard]] std::int64_t own_allowance(const TrialState& trial) const;
  [[nodiscard]] bool is_needed(const TrialState& trial, CheckpointId checkpoint) const;

  CheckpointSettings settings_;
  std::int64_t keep_best_;
  std::int64_t keep_unfinished_;
  std::int64_t keep_finished_;
  std::set<Rank> ranking_;
  std::map<Name, double> losses_;
  double training_s_ = 0;
  double saving_s_ = 0;
  double last_save_s_ = 0;
};

}  // namespace tune
