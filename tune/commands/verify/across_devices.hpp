#pragma once

#include <filesystem>
#include <functional>

#include "tune/commands/solo/solo_runner.hpp"
#include "tune/commands/verify/baseline.hpp"
#include "tune/commands/verify/verify.hpp"

namespace tune {

/// A run on a GPU, and how to repeat parts of it.
struct GpuRun {
  /// Its results, and how much they vary by themselves.
  const Baseline& baseline;
  double seconds;
  /// Segments that repeat the run from its start, and from its checkpoint.
  Segment fresh;
  Segment resumed;
  /// Where another checkpoint may go.
  std::filesystem::path spare_folder;
  /// Runs a segment in a new process.
  std::function<Trace(const Segment&)> run;
};

/// Restores the run's checkpoint on the CPU for one step, saves it there, and restores that on the
/// GPU for another. Both steps must agree with the run's own.
CheckOutcome check_across_devices(const GpuRun& gpu);

}  // namespace tune
