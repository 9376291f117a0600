#include "tune/commands/verify/across_devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tune/core/text.hpp"

namespace tune {
namespace {

using enum Finding::Kind;

// The relative tolerance. By default, convolutions on a GPU use TF32, with a 10-bit mantissa.
constexpr double rounding = 1e-3;

Segment on_cpu(Segment segment, const TestRuns& runs) {
  segment.resources.gpu = segment.resources.gpu_bytes = 0;
  // A model that needs its GPU could otherwise hold up the command for hours.
  segment.timeout_s = std::max(120.0, std::ceil(10 * runs.first().seconds));
  segment.timeout_name = "this check waits for an iteration on the CPU";
  return segment;
}

// Throws a TrainableFailed that names the direction, GPU to CPU or back, that failed.
Curve to_cpu_and_back(TestRuns& runs) {
  Segment there = on_cpu(runs.resumed(), runs);
  there.last_iteration = there.save_at = there.start.iteration + 1;
  there.save_to = runs.new_folder();
  there.awaits_save = true;
  Segment back = runs.resumed();
  back.start.checkpoint = there.save_to;

  Curve results;
  const auto go_on = [&](const Segment& segment, std::string_view way) {
    try {
      const Curve more = runs.run_alone(segment).results;
      if (more.empty()) throw TrainableFailed("it ends without a result.");
      results.insert(results.end(), more.begin(), more.end());
    } catch (const TrainableFailed& failure) {
      const std::string_view cause = failure.what();
      const bool is_unpickling = cause.find("map_location") != std::string_view::npos;
      throw TrainableFailed(fmt::format(
          "saved on {}, it fails.{}\n{}", way,
          is_unpickling ? " Load with torch.load(file, map_location=trial.device)." : "", cause));
    }
  };
  go_on(there, "the GPU and restored on the CPU");
  back.start.iteration = results.back().iteration;
  back.last_iteration = back.start.iteration + 1;
  if (back.start.iteration < std::ssize(runs.baseline().reference()))
    go_on(back, "the CPU and restored on the GPU");
  return results;
}

}  // namespace

CheckOutcome check_across_devices(TestRuns& runs, bool restores) {
  if (runs.saved_at() == 0) return {skipped, "there is no checkpoint to move."};
  if (!restores) return {skipped, "it does not yet restore on one device."};
  // A run wholly on the CPU shows how much the device alone changes the metrics. It takes all the
  // steps, since over a few a coarse metric may agree by chance.
  Curve without_gpu;
  try {
    without_gpu = runs.run_alone(on_cpu(runs.fresh(runs.config()), runs)).results;
  } catch (const TrainableFailed& failure) {
    return {skipped, "the trainable does not run without a GPU: " + headline(failure.what())};
  }

  const Curve moved = to_cpu_and_back(runs);
  const Deviation fault = runs.baseline().widened(rounding, without_gpu).deviation_of(moved);
  const char* advice =
      "Some state is lost or changed when the device changes: look for a load that depends on it.";
  if (fault.size > significant_multiple) {
    return {failed, fmt::format("after a move between devices, {}. {}", fault.description, advice)};
  }
  if (!fault.aside.empty()) {
    return {unclear,
            fmt::format("after a move between devices the experiment's metric agrees, but {}. {}",
                        fault.aside, advice)};
  }
  const Deviation seen = runs.baseline().widened(rounding).deviation_of(moved);
  if (seen.size <= significant_multiple) return {passed, ""};
  return {unclear,
          fmt::format("it restores both ways, but {}. Fresh runs on the two devices differ "
                      "as much, as they do where the GPU draws random numbers for dropout "
                      "or uses half precision, so only a larger fault would show.",
                      seen.description)};
}

}  // namespace tune
