#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tune/core/experiment_state.hpp"

namespace tune {

/// One result of one trial, with what it takes to use it.
struct SavedResult {
  /// The trial's id, which is its index in `Results::trials`.
  std::int64_t trial = 0;
  /// What this result was trained with. Under PBT that is only the last step of `schedule`.
  Config config;
  Json metrics;
  std::int64_t training_iteration = 0;
  /// The state at this result, if that was saved and is still there.
  std::optional<std::filesystem::path> checkpoint;
  /// As in `tune best --json`. It is empty unless a PBT exploit led here.
  Json schedule = Json::array();
};

/// How far one trial has got.
struct TrialResult {
  std::int64_t id = 0;
  TrialStatus status = TrialStatus::pending;
  Config config;
  /// Of its last result.
  Json metrics = Json::object();
  std::int64_t training_iteration = 0;
  double time_total_s = 0;
  /// The first objective in the result that it is ranked by, and its place from 1. One that meets
  /// the constraints in no such result has neither, and is not `feasible`.
  std::optional<double> score;
  std::optional<std::int64_t> rank;
  std::optional<bool> feasible;
  /// With several objectives: whether one of its results is on the Pareto front.
  bool on_front = false;
  /// Its latest.
  std::optional<std::filesystem::path> checkpoint;
  /// What its function returned after reporting; or null.
  Json summary;
  std::optional<EndReason> end_reason;
  /// The cause, if its status is `error`.
  std::string error;
  /// All its results. The first is of iteration 1.
  std::vector<Result> curve;
};

// Private to tune.
struct Snapshot;

/// An experiment's results, as they stood when `open` read them.
class Results {
 public:
  std::filesystem::path dir;
  /// In the order of their ids.
  std::vector<TrialResult> trials;

  /// By the experiment's scope, or the one given. Throws an Error if no result has a finite score
  /// and meets the constraints, or if there are several objectives.
  [[nodiscard]] SavedResult best(std::optional<Scope> scope = {}) const;
  /// The Pareto front, from the best in the first objective to the worst. It is empty if no result
  /// meets the constraints.
  [[nodiscard]] std::vector<SavedResult> front(std::optional<Scope> scope = {}) const;
  /// The best result of each of the best `count` trials, best first.
  [[nodiscard]] std::vector<SavedResult> top(std::int64_t count,
                                             std::optional<Scope> scope = {}) const;

 private:
  friend Results open(const std::filesystem::path& dir);
  Results() = default;
  [[nodiscard]] std::vector<SavedResult> saved(const std::vector<Moment>& moments) const;

  std::shared_ptr<const Snapshot> snapshot_;
};

/// Reads an experiment's directory, also while it runs, and changes nothing. Throws a UsageError.
Results open(const std::filesystem::path& dir);

/// Private to tune: the trials, without their curves.
std::vector<TrialResult> trials_of(const Snapshot& snapshot);

}  // namespace tune
