#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "tune/config/experiment.hpp"
#include "tune/core/experiment_state.hpp"
#include "tune/execution/pool/failure.hpp"

namespace tune {

/// Tells a run in which nothing works any more from a search in which some configs fail. It judges
/// by this run alone, since the trainable may have been mended. Times are the loop's.
class FailureStreak {
 public:
  FailureStreak(const Experiment& experiment, const ExperimentState& state, double now);

  /// An attempt has ended without a failure, or has got further than its trial ever did.
  void note_success();
  /// A trial is charged for the failure of the attempt that was launched at `launched_at`.
  void note_failure(TrialId trial, const std::string& error, double launched_at);

  /// Why no new trial should start: 100 trials have failed with no success between them, or 8
  /// attempts over ten minutes and half of the run. Each of the `healthy` attempts, which are
  /// running and have a result, allows 100 more.
  [[nodiscard]] std::optional<std::string> reason_to_give_up(std::int64_t healthy,
                                                             double now) const;

 private:
  // A grid may have all its bad configs at the beginning.
  std::int64_t most_trials_;
  double run_began_at_;
  // Retried by --retry-errored. Failing again, they must not keep the other trials from running.
  std::set<TrialId> failed_before_;

  std::set<TrialId> trials_;
  std::int64_t attempts_ = 0;
  double began_at_ = 0;
  std::string last_error_;
};

}  // namespace tune
