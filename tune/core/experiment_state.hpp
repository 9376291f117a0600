#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "tune/core/facts.hpp"
#include "tune/core/trial_state.hpp"

namespace tune {

/// A trial's results from iteration `first` to `last` no longer count.
struct ResultsSuperseded {
  TrialId trial;
  std::int64_t first = 0;
  std::int64_t last = 0;
};

// Private to tune.
struct RestorePoint;

/// The experiment's state, built by applying the journal's facts. Its memory grows with the trials
/// and exploits, not with the results.
class ExperimentState {
 public:
  explicit ExperimentState(Objective objective);
  ExperimentState(ExperimentState&&) noexcept;
  ExperimentState& operator=(ExperimentState&&) noexcept;
  ~ExperimentState();

  /// Throws an Error, and changes nothing, if `fact` cannot follow those before it.
  void apply(const Fact& fact, double elapsed_s);

  /// The results that the latest fact has superseded, if any.
  [[nodiscard]] const std::optional<ResultsSuperseded>& superseded() const { return superseded_; }

  [[nodiscard]] const Objective& objective() const { return objective_; }
  /// In the order of their ids.
  [[nodiscard]] const std::vector<TrialState>& trials() const { return trials_; }
  [[nodiscard]] const TrialState& trial(TrialId id) const;
  [[nodiscard]] std::int64_t count(TrialStatus status) const;
  /// The sum of the trials' `result_count`, which `iteration_budget` limits.
  [[nodiscard]] std::int64_t result_count() const { return result_count_; }
  [[nodiscard]] const std::vector<WarningRaised>& warnings() const { return warnings_; }
  /// Null until a script's result has shown it.
  [[nodiscard]] const NotationSeen* notation(NotationSeen::Aspect aspect) const;
  /// How long controllers had run, all together, at the latest fact.
  [[nodiscard]] double elapsed_s() const { return elapsed_s_; }
  /// The later of the trial's latest checkpoint and its latest exploit whose source still exists.
  [[nodiscard]] RestorePoint restore_point(const TrialState& trial) const;
  /// Null if it does not exist, or no longer.
  [[nodiscard]] const Checkpoint* find(CheckpointName name) const;

  // Who wins: best_result.cpp

  /// Whether the trial has a summary that holds the metric, and so is its score.
  [[nodiscard]] bool has_scored_summary(const TrialState& trial) const {
    return trial.summary && !trial.is_summary_a_repeat && objective_.ranks_summaries &&
           objective_.rate(*trial.summary);
  }
  /// The same, and the score is of the trial's final state, not a repeat of an earlier result's.
  [[nodiscard]] bool has_final_summary(const TrialState& trial) const {
    return has_scored_summary(trial) && trial.summary->iteration == trial.summary_returned_at;
  }
  /// The result that a trial is ranked by: its summary if that holds the metric, and otherwise its
  /// best result or its last evaluation. Null if that is not finite, but it may break a
  /// constraint. This and the next four take the objective's scope by default.
  [[nodiscard]] const Result* ranked_result(const TrialState& trial,
                                            std::optional<Scope> scope = {}) const;
  /// The same, but with several objectives, each of its results that could be on the Pareto front.
  [[nodiscard]] std::vector<const Result*> contenders(const TrialState& trial,
                                                      std::optional<Scope> scope = {}) const;
  /// Whether `trial`'s ranked result precedes `rival`'s. Under `last`, complete trials come first.
  [[nodiscard]] bool outranks(const TrialState& trial, const TrialState& rival,
                              std::optional<Scope> scope = {}) const;
  /// The ranked result of the trial that outranks all others. A tie goes to the lowest trial id,
  /// and then to the earliest iteration.
  [[nodiscard]] std::optional<Moment> leader(std::optional<Scope> scope = {}) const;
  /// The same, unless it breaks a constraint. With several objectives, that is the end of the
  /// Pareto front at which the first is best.
  [[nodiscard]] std::optional<Moment> best(std::optional<Scope> scope = {}) const;

 private:
  void take(const ExperimentRecalled& fact) const;
  void take(const TrialCreated& fact);
  void take(const TrialStarted& fact);
  void take(const ResultReported& fact);
  void take(const CheckpointCommitted& fact);
  void take(const CheckpointDropped& fact);
  void take(const TrialPaused& fact);
  void take(const TrialExploited& fact);
  void take(const TrialsWoken& fact);
  void take(const LimitReached& fact);
  void take(const TrialEnded& fact);
  void take(const AttemptFailed& fact);
  void take(const TrialReopened& fact);
  void take(const WarningRaised& fact) { warnings_.push_back(fact); }
  void take(const NotationSeen& fact) { notations_.push_back(fact); }

  TrialState& edit(TrialId id, std::initializer_list<TrialStatus> allowed);
  void set_status(TrialState& trial, TrialStatus status);
  void set_inheritance(TrialState& trial, const Inheritance* inheritance);
  void count_latest_result(TrialState& trial);
  void discard_results_ahead(TrialState& trial);

  Objective objective_;
  std::vector<TrialState> trials_;
  std::vector<std::unique_ptr<const Inheritance>> inheritances_;
  std::vector<WarningRaised> warnings_;
  std::vector<NotationSeen> notations_;
  std::array<std::int64_t, 5> counts_{};
  std::int64_t result_count_ = 0;
  double elapsed_s_ = 0;
  std::optional<ResultsSuperseded> superseded_;
};

}  // namespace tune
