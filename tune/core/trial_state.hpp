#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tune/core/facts.hpp"
#include "tune/core/progress.hpp"

namespace tune {

enum class TrialStatus : std::uint8_t { pending, running, paused, terminated, error };

/// "PENDING", "RUNNING" and so on.
std::string_view to_string(TrialStatus status);

struct Checkpoint {
  CheckpointId id;
  /// The trial's progress at that moment. `last` is never null.
  Progress progress;
  /// As in CheckpointCommitted.
  bool is_after_loop = false;
};

// Private to tune.
struct Inheritance;
struct Rerun;

struct TrialState {
  TrialId id;
  /// The current config. A PBT exploit changes it: see `config_at`.
  Config config;
  /// What it got from its latest exploit, or null.
  const Inheritance* inheritance = nullptr;
  /// The config that it was created with, once an exploit has replaced that.
  std::optional<Config> first_config;
  /// As in TrialCreated, or null.
  std::shared_ptr<const Rerun> rerun;
  TrialStatus status = TrialStatus::pending;
  /// Where its training is. A retry or a resume sets this back to a checkpoint.
  Progress progress;
  /// The results that count, for views and for ranking. After the trial has gone back, this is
  /// ahead of `progress`: an old result counts until its iteration is reported again.
  Progress reported;
  /// The first few of those results that no later one beats, in order. When
  /// the best is superseded, the next of these takes its place.
  std::vector<RatedResult> unbeaten;
  /// Its `result_count` when it last ended.
  std::int64_t ended_at = 0;
  /// The checkpoints that still exist, oldest first.
  std::vector<Checkpoint> checkpoints;
  CheckpointId next_checkpoint;
  /// Whether any result has lacked a checkpoint; and the first with a score that has not, or 0.
  bool has_lacked_checkpoint = false;
  std::int64_t first_saveable = 0;
  std::int64_t attempts = 0;
  /// The failures that count towards `max_failures`.
  std::int64_t failures = 0;
  /// How often its share of a GPU has been doubled.
  std::int64_t enlargements = 0;
  /// Set once it has failed together with other trials: the most lanes that its worker may now
  /// fill. That holds until it has more results than the `split_at` that it had then.
  std::optional<std::int64_t> most_lanes;
  std::int64_t split_at = 0;
  /// Set once its training has ended, even if its clean-up then fails.
  std::optional<EndReason> end_reason;
  /// The cause, while the status is `error`.
  std::string error;
  /// From a LimitReached until the trial ends or goes back to an earlier result.
  bool is_at_limit = false;
  /// Whether its next attempt is to run on a worker that has run no trial.
  bool needs_new_worker = false;
  /// The metrics that its function returned, with the iteration that they belong to; or null. It
  /// counts until that iteration is reported again, or the trial trains on to a new end.
  std::shared_ptr<const Result> summary;
  /// The trial's last iteration when it returned the summary.
  std::int64_t summary_returned_at = 0;
  /// True if the summary only repeats a score that an ancestor earned or, where results have more
  /// than one score, one of its own results. It is then not ranked.
  bool is_summary_a_repeat = false;
  /// True if the summary has its first objective from the trial's last result.
  bool has_borrowed_score = false;
  /// What went wrong after it had reached a limit, if anything.
  std::string error_after_limit;

  [[nodiscard]] std::int64_t iteration() const {
    return progress.last ? progress.last->iteration : 0;
  }
  /// How many results count. It is at least `iteration()`.
  [[nodiscard]] std::int64_t result_count() const {
    return reported.last ? reported.last->iteration : 0;
  }
  [[nodiscard]] bool has_ended() const {
    return status == TrialStatus::terminated || status == TrialStatus::error;
  }
  [[nodiscard]] bool has_provisional_end() const {
    return end_reason && is_provisional(*end_reason);
  }
  /// Whether its training failed with no retry left. A failed clean-up does not count.
  [[nodiscard]] bool has_failed() const { return status == TrialStatus::error && !end_reason; }
  /// Whether it has had all its training: it was neither pruned nor cut short by the run.
  [[nodiscard]] bool is_complete() const {
    return end_reason == EndReason::finished || end_reason == EndReason::stop_condition ||
           end_reason == EndReason::max_t || end_reason == EndReason::stopper ||
           (end_reason && is_at_limit);
  }
  /// Whether it ended while it waited for promotion, and its checkpoint there has since been
  /// deleted, as under `num_to_keep` 0. It can then not be promoted.
  [[nodiscard]] bool is_passed_over_for_good() const {
    return end_reason == EndReason::passed_over && checkpoint_at(iteration()) == nullptr;
  }
  /// The checkpoint that was saved at that iteration, or null.
  [[nodiscard]] const Checkpoint* checkpoint_at(std::int64_t iteration) const;
  /// The checkpoint that holds the state of one of its results, or of its summary; or null.
  [[nodiscard]] const Checkpoint* checkpoint_of(const Result& result) const;
  /// The latest checkpoint that an attempt could start from, or null.
  [[nodiscard]] const Checkpoint* latest_checkpoint() const;
  /// False for a clone that has taken no step yet.
  [[nodiscard]] bool has_own_weights() const {
    return progress.last && inheritance_at(iteration()) == inheritance;
  }
  /// The inheritance that the result of that iteration was trained under, or null.
  [[nodiscard]] const Inheritance* inheritance_at(std::int64_t iteration) const;
  [[nodiscard]] const Config& config_under(const Inheritance* inherited) const;
  [[nodiscard]] const Config& config_at(std::int64_t iteration) const {
    return config_under(inheritance_at(iteration));
  }
};

/// One result and the trial that it belongs to. Valid until the state changes.
struct Moment {
  const TrialState* trial;
  const Result* result;

  [[nodiscard]] const Config& config() const { return trial->config_at(result->iteration); }
  /// Null if it was not saved.
  [[nodiscard]] const Checkpoint* checkpoint() const { return trial->checkpoint_of(*result); }
};

}  // namespace tune
