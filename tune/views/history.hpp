#pragma once

#include <vector>

#include "tune/core/observer.hpp"

namespace tune {

/// Keeps a `Row(result, state)` for every result that has not been superseded.
template <class Row>
class History : public Observer {
 public:
  void on_trial_created(const TrialCreated& /*fact*/, const ExperimentState& /*state*/) override {
    rows_.emplace_back();
  }

  void on_trial_started(const TrialStarted& fact, const ExperimentState& state) override {
    auto& rows = rows_[static_cast<std::size_t>(fact.trial.value)];
    rows.erase(rows.begin() + state.trial(fact.trial).iteration(), rows.end());
  }

  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override {
    rows_[static_cast<std::size_t>(fact.trial.value)].emplace_back(fact.result, state);
  }

  /// The first is of iteration 1.
  [[nodiscard]] const std::vector<Row>& rows_of(TrialId trial) const {
    return rows_[static_cast<std::size_t>(trial.value)];
  }

 private:
  std::vector<std::vector<Row>> rows_;
};

}  // namespace tune
