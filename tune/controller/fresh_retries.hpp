#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "tune/core/experiment_state.hpp"
#include "tune/execution/pool/failure.hpp"

namespace tune {

/// Decides which failures on a used worker get a free retry on a new one, where nothing that an
/// earlier trial left behind can cause them. It judges by this run alone.
class FreshRetries {
 public:
  /// False once such retries have only confirmed errors like this one: 3 with the same words, or 10
  /// of the same type. False too if the trial has had this error on a new worker.
  [[nodiscard]] bool is_worth_trying(TrialId trial, const Failure& failure) const;

  void note_retry(const TrialState& trial, const Failure& failure);
  /// For a failure that the trial is charged for.
  void note_failure(const TrialState& trial, const Failure& failure);
  /// For an attempt that has ended well. Returns the error that it has cured, if any.
  std::optional<std::string> note_success(const TrialState& trial);

 private:
  struct Retry {
    Failure failure;
    std::int64_t iteration = 0;
  };

  std::map<TrialId, Retry> retries_;
  // For each trial, the words of its last error on a new worker.
  std::map<TrialId, std::string> own_errors_;
  // By signature. A cure sets them far below zero.
  std::array<std::map<std::string, std::int64_t>, 2> confirmed_;
};

}  // namespace tune
