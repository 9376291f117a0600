#pragma once

#include <vector>

#include "tune/core/observer.hpp"

namespace tune {

// NOLINTBEGIN(portability-template-virtual-member-function): they compile for every Row
/// Keeps a `Row(result, state)` for every result that has not been superseded.
template <class Row>
class History : public Observer {
 public:
  void on_trial_created(const TrialCreated& /*fact*/, const ExperimentState& /*state*/) override {
    rows_.emplace_back();
  }

  void on_results_superseded(const ResultsSuperseded& range,
                             const ExperimentState& /*state*/) override {
    auto& rows = rows_[static_cast<std::size_t>(range.trial.value)];
    // One in the middle stays as a place for the result that is about to replace it.
    if (range.last == std::ssize(rows)) rows.erase(rows.begin() + range.first - 1, rows.end());
  }

  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override {
    auto& rows = rows_[static_cast<std::size_t>(fact.trial.value)];
    if (fact.result.iteration > std::ssize(rows)) {
      rows.emplace_back(fact.result, state);
    } else {
      rows[static_cast<std::size_t>(fact.result.iteration - 1)] = Row(fact.result, state);
    }
  }

  /// The first is of iteration 1.
  [[nodiscard]] const std::vector<Row>& rows_of(TrialId trial) const {
    return rows_[static_cast<std::size_t>(trial.value)];
  }

 private:
  std::vector<std::vector<Row>> rows_;
};
// NOLINTEND(portability-template-virtual-member-function)

}  // namespace tune
