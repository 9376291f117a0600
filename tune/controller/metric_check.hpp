#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tune/config/experiment.hpp"
#include "tune/core/experiment_state.hpp"

namespace tune {

/// Completes "the worker …", if a metric that ranks the result is there but is no number. Skipping
/// such a value would let a worse trial win.
std::optional<std::string> find_bad_metric(const Result& result, const Objective& objective);

/// Notices a name that the config relies on and no trial reports: the metric, a `time_attr` or a
/// name in `stop`. It counts this run's trials alone, since the trainable may have been mended.
class MetricCheck {
 public:
  MetricCheck(const Experiment& experiment, const ExperimentState& state);

  /// Returns warnings about names in the config that the trainable does not seem to report.
  std::vector<std::string> note_result(const Result& result);
  /// For a summary, which may hold names that no result has.
  void note_summary(const Result& summary);
  /// Call it when a trial ends, unless by the time budget.
  void note_end(const TrialState& trial, const ExperimentState& state);

  /// The error that should stop the run, if its metric, `time_attr` or a `stop` name is missing.
  [[nodiscard]] std::optional<std::string> missing_name(bool is_run_over) const;

 private:
  struct Awaited {
    /// The config's key that names it.
    std::string key;
    bool looks_misspelt = false;
    bool is_warned_of = false;
  };

  void note_names(const Result& result);
  [[nodiscard]] bool is_certainly_missing(const Awaited& awaited, bool is_run_over) const;
  [[nodiscard]] std::string describe_missing(const std::string& name) const;

  // Those of the objectives and constraints; whether a trial has reported them together; and those
  // that a summary has had.
  std::vector<std::string> metrics_;
  bool has_whole_trial_;
  std::set<std::string> returned_;
  // True if the scheduler or `patience` needs the metric in results, and not just in a summary.
  bool needs_scored_results_;
  // The names that the config relies on and no result has had.
  std::map<std::string, Awaited> awaited_;
  std::set<std::string> reported_;
  bool had_earlier_ends_ = false;
  std::int64_t results_ = 0;
  std::int64_t ends_ = 0;
  std::int64_t ends_with_a_score_ = 0;
};

}  // namespace tune
