#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tune/core/facts.hpp"

namespace tune {

enum class TrialStatus : std::uint8_t { pending, running, paused, terminated, error };

/// "PENDING", "RUNNING" and so on.
std::string_view to_string(TrialStatus status);

/// A trial's results, as far as they are kept in memory. Either may be null.
struct Progress {
  std::shared_ptr<const Result> last;
  std::shared_ptr<const Result> best;
};

struct Checkpoint {
  CheckpointId id;
  /// The trial's progress at that moment. `last` is never null.
  Progress progress;
};

struct TrialState {
  TrialId id;
  Config config;
  TrialStatus status = TrialStatus::pending;
  Progress progress;
  /// Those that still exist, oldest first.
  std::vector<Checkpoint> checkpoints;
  CheckpointId next_checkpoint;
  std::int64_t attempts = 0;
  /// Those that count towards `max_failures`.
  std::int64_t failures = 0;
  /// How often its share of a GPU has been doubled.
  std::int64_t enlargements = 0;
  /// Set from the end of its training, even if its clean-up then fails.
  std::optional<EndReason> end_reason;
  /// The cause, while the status is `error`.
  std::string error;

  [[nodiscard]] std::int64_t iteration() const {
    return progress.last ? progress.last->iteration : 0;
  }
  /// The checkpoint that was saved at `result`, or null.
  [[nodiscard]] const Checkpoint* checkpoint_at(const Result* result) const;
};

/// One result and the trial that it belongs to. Valid until the state changes.
struct Moment {
  const TrialState* trial;
  const Result* result;
};

/// Which of each trial's results compete to be the best.
enum class Scope : std::uint8_t { all, last, checkpointed };

/// What the facts so far add up to. It grows with the trials, not with their results.
class ExperimentState {
 public:
  explicit ExperimentState(Objective objective) : objective_(std::move(objective)) {}

  /// Throws an Error, and changes nothing, if `fact` cannot follow those before it.
  void apply(const Fact& fact, double elapsed_s);

  [[nodiscard]] const Objective& objective() const { return objective_; }
  /// In the order of their ids.
  [[nodiscard]] const std::vector<TrialState>& trials() const { return trials_; }
  [[nodiscard]] const TrialState& trial(TrialId id) const;
  [[nodiscard]] std::int64_t count(TrialStatus status) const;
  /// How long controllers had run, all together, at the latest fact.
  [[nodiscard]] double elapsed_s() const { return elapsed_s_; }
  /// The best result; among equals, the earliest of the lowest trial.
  [[nodiscard]] std::optional<Moment> best(Scope scope = Scope::all) const;

 private:
  void take(const TrialCreated& fact);
  void take(const TrialStarted& fact);
  void take(const ResultReported& fact);
  void take(const CheckpointCommitted& fact);
  void take(const CheckpointDropped& fact);
  void take(const TrialPaused& fact);
  void take(const TrialEnded& fact);
  void take(const AttemptFailed& fact);
  void take(const TrialReopened& fact);

  TrialState& edit(TrialId id, std::initializer_list<TrialStatus> allowed);
  void set_status(TrialState& trial, TrialStatus status);

  Objective objective_;
  std::vector<TrialState> trials_;
  std::array<std::int64_t, 5> counts_{};
  double elapsed_s_ = 0;
};

}  // namespace tune
