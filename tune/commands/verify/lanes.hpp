#pragma once

#include <functional>
#include <vector>

#include "tune/commands/solo/solo_runner.hpp"
#include "tune/commands/verify/baseline.hpp"
#include "tune/commands/verify/verify.hpp"

namespace tune {

/// What the check of lanes needs from the other checks.
struct LoneRun {
  /// Of the first config.
  const Baseline& baseline;
  const Config& config;
  /// Another config of the search.
  const Config& other;
  /// A fresh segment of that trial and config.
  std::function<Segment(TrialId, const Config&)> fresh;
};

/// Trains the first config beside other lanes, and compares that with the lone trial.
CheckOutcome check_lanes(const LoneRun& lone, SoloRunner& worker);

}  // namespace tune
