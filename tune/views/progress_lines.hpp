#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tune/core/observer.hpp"
#include "tune/spec/experiment.hpp"

namespace tune {

/// Tells standard error how a run is going, in plain lines that come less often as it goes on.
class ProgressLines final : public Observer {
 public:
  ProgressLines(const Experiment& experiment, bool is_quiet)
      : experiment_(&experiment), is_quiet_(is_quiet) {}

  /// Until this is called, the facts are the journal's and nothing is printed for them.
  void begin(const ExperimentState& state, const std::filesystem::path& dir, std::int64_t slots,
             const std::vector<std::string>& changes);
  void tick(const ExperimentState& state, double elapsed_s);
  void note(const std::string& line) const;
  /// Printed even by a quiet run.
  static void warn(const std::string& warning);

  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override;
  void on_attempt_failed(const AttemptFailed& fact, const ExperimentState& state) override;

 private:
  const Experiment* experiment_;
  bool is_quiet_;
  bool has_begun_ = false;
  double begun_at_ = 0;
  double printed_at_ = 0;
  std::int64_t results_ = 0;
  std::int64_t failures_ = 0;
  std::string last_line_;
  TrialId best_trial_;
  std::shared_ptr<const Result> best_;
};

}  // namespace tune
