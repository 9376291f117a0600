#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tune/config/registry.hpp"
#include "tune/config/spec.hpp"
#include "tune/config/trainable_source.hpp"
#include "tune/core/rerun.hpp"
#include "tune/core/resources.hpp"

namespace tune {

struct StopCondition {
  std::string metric;
  double bound = 0;
  bool is_upper_bound = false;
};

/// An absent value leaves the choice to CheckpointPolicy.
struct CheckpointSettings {
  std::optional<std::int64_t> frequency;
  bool at_end = true;
  std::optional<std::int64_t> num_to_keep;
  std::optional<std::int64_t> keep_best;
  /// If set, `num_to_keep` counts each trial's best by this, and its latest stays besides.
  std::optional<Objective> keep_by;

  /// `keep_best`, or its default: the best result, or 32 results of a Pareto front.
  [[nodiscard]] std::int64_t best_to_keep(const Objective& objective) const {
    return keep_best.value_or(objective.has_several() ? 32 : 1);
  }
};

/// What the program that has started the run takes part in.
struct DriverHooks {
  /// It completes the config of each new trial and clone.
  bool configs = false;
  /// It sees each result, and may end the trial.
  bool results = false;
  /// It hears of each start, checkpoint, end and failure.
  bool events = false;
};

/// A config that has been read and checked. "No limit" is `countless` or infinity.
struct Experiment {
  std::string name;
  Purpose purpose = Purpose::search;
  /// Where relative paths start, and where trainables run.
  std::filesystem::path base_dir;
  TrainableSource trainable;
  Problem problem;
  std::unique_ptr<Searcher> searcher;
  std::unique_ptr<Scheduler> scheduler;
  /// Earlier experiments that the searcher learns from.
  std::vector<std::filesystem::path> warm_start;
  std::int64_t max_trials = 0;
  std::vector<StopCondition> stop;
  std::int64_t patience = countless;
  Resources resources;
  std::int64_t max_concurrent_trials = countless;
  bool reuse_actors = true;
  std::int64_t max_failures = 0;
  bool fail_fast = false;
  DriverHooks driver;
  CheckpointSettings checkpoint;
  std::optional<std::filesystem::path> restore;
  double time_budget_s = 0;
  std::int64_t iteration_budget = countless;
  double iteration_timeout_s = 0;
  double shutdown_grace_s = 0;
  bool tensorboard = true;
  /// The config with its defaults filled in and its names in canonical spelling. Reading it again
  /// gives the same.
  Json resolved;

  /// The limits that a result has reached, by their names: "max_t", "stop.loss".
  [[nodiscard]] std::vector<std::string> limits_reached(const Result& result) const;
  /// The same for a trial's latest result. A rerun may have a limit of its own instead.
  [[nodiscard]] std::vector<std::string> limits_reached(const TrialState& trial) const;
  /// The limits that every trial comes to in time: `max_t`, and a `stop` on the iteration or on a
  /// script's own counter.
  [[nodiscard]] std::vector<Scheduler::Limit> ends() const;
  /// The iteration at which `max_t` or `stop` ends every trial, if they name one.
  [[nodiscard]] std::optional<std::int64_t> last_iteration() const;
  /// Why a trial ends at its latest result, if a limit or `patience` ends it.
  [[nodiscard]] std::optional<EndReason> end_reason(const TrialState& trial) const;
  /// The error for a trainable that saves nothing, under a scheduler that needs it to.
  [[nodiscard]] std::string describe_missing_state() const;
  /// Throws a UsageError if it can run only under the script that began it.
  void expect_no_driver() const;
  [[nodiscard]] bool is_out_of_time(double elapsed_s) const { return elapsed_s >= time_budget_s; }
  [[nodiscard]] bool is_out_of_iterations(const ExperimentState& state) const {
    return state.result_count() >= iteration_budget;
  }
};

}  // namespace tune
