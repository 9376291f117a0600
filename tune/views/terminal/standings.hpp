#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tune/core/observer.hpp"

namespace tune {

/// The running trials and the ten best, each with a short outline of its curve. With one objective,
/// neither the memory nor the cost of a fact grows with the trials that have ended.
class Standings final : public Observer {
 public:
  static constexpr std::size_t most_leaders = 10;
  static constexpr std::size_t most_failures = 10;

  [[nodiscard]] const std::set<TrialId>& running() const { return running_; }
  /// How many workers, or groups of them, hold those trials. With lanes, that is fewer.
  [[nodiscard]] std::int64_t busy_workers() const;
  /// The results of the best trials, best first; or the Pareto front, which is worked out anew.
  [[nodiscard]] std::vector<Moment> leading(const ExperimentState& state) const;
  /// The metric at even steps along the curve of one of those, with NaN where it has no value.
  [[nodiscard]] std::vector<double> outline(TrialId trial) const;
  /// The results of the trials that have not ended, all together.
  [[nodiscard]] std::int64_t open_iterations(const ExperimentState& state) const;

  [[nodiscard]] std::int64_t results() const { return results_; }
  /// Up to ten failures since the last call, each as its time and a line for the user.
  std::vector<std::pair<double, std::string>> take_failures() {
    return std::exchange(failures_, {});
  }

  void on_trial_started(const TrialStarted& fact, const ExperimentState& state) override;
  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override;
  void on_results_superseded(const ResultsSuperseded& range, const ExperimentState& state) override;
  void on_trial_paused(const TrialPaused& fact, const ExperimentState& state) override;
  void on_trial_ended(const TrialEnded& fact, const ExperimentState& state) override;
  void on_trial_reopened(const TrialReopened& fact, const ExperimentState& state) override;
  void on_attempt_failed(const AttemptFailed& fact, const ExperimentState& state) override;

 private:
  struct Outline {
    std::int64_t stride = 1;
    /// Each is the last value in its stride.
    std::vector<double> values;
  };

  void note_failure(TrialId trial, std::string_view what, const std::string& error,
                    const ExperimentState& state);
  void rank(TrialId trial, const ExperimentState& state);
  void forget_if_idle(const TrialState& trial);

  std::set<TrialId> running_;
  // The process and the nodes of the latest attempt of each trial that has not ended.
  std::map<TrialId, std::pair<std::int64_t, std::optional<std::string>>> workers_;
  std::vector<TrialId> leaders_;
  std::map<TrialId, Outline> outlines_;
  std::int64_t results_ = 0;
  std::vector<std::pair<double, std::string>> failures_;
};

}  // namespace tune
