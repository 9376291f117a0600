#include "tune/commands/verify/lanes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace tune {
namespace {

using enum Finding::Kind;

// The relative tolerance: a batched product may add its terms in another order.
constexpr double rounding = 1e-3;

// `other` with the shared parameters of `config`, so that the two are stacked.
Config stacking_with(const Config& config, const Config& other,
                     const std::vector<std::string>& shared) {
  Json values = other.json();
  for (const std::string& path : shared) {
    Json* value = find_path(values, path);
    const Json* wanted = find_path(config.json(), path);
    if (value != nullptr && wanted != nullptr) *value = *wanted;
  }
  const Config changed(std::move(values));
  return changed.agrees_with(config, shared) ? changed : config;
}

}  // namespace

CheckOutcome check_lanes(TestRuns& runs) {
  SoloRunner& worker = runs.worker();
  const Config other = stacking_with(runs.config(), runs.another_config(),
                                     worker.shared().value_or(std::vector<std::string>()));
  // In the middle, and with one neighbour that leaves half way.
  const auto beside = [&](TrialId first, const Config& config) {
    Segment leaving = runs.fresh(config, first);
    leaving.last_iteration = std::max<std::int64_t>(leaving.last_iteration / 2, 1);
    worker.dismiss();
    return worker
        .run_as_lanes(
            {leaving, runs.fresh(runs.config()), runs.fresh(config, TrialId{first.value + 1})})[1]
        .results;
  };
  const Curve lane = beside(TrialId{1}, other);
  const Deviation exact = runs.baseline().deviation_of(lane);
  if (exact.size <= significant_multiple && exact.aside.empty()) return {passed, ""};

  const char* advice =
      "Something passes between lanes: look for random numbers that are not the lane's own, such "
      "as a shuffling DataLoader's, for a mean over lanes, or for a parameter that is missing from "
      "`shared`.";
  // Rounding is the same whatever the neighbours hold, so any difference here is their doing.
  if (runs.baseline().is_exact()) {
    const std::string& metric = runs.baseline().objective();
    const Deviation crossed =
        Baseline({lane, lane}, metric).deviation_of(beside(TrialId{3}, runs.config()));
    if (crossed.size > 0)
      return {failed, fmt::format("beside other trials, {}. {}", crossed.description, advice)};
  }
  // Training magnifies rounding, so only the first result has to be close.
  const Curve first(lane.begin(), lane.begin() + (lane.empty() ? 0 : 1));
  const Deviation early = runs.baseline().widened(rounding).deviation_of(first);
  if (early.size <= significant_multiple) return {passed, "within rounding."};
  if (!runs.baseline().is_exact())
    return {failed, fmt::format("in a stack, {}. {}", early.description, advice)};
  return {unclear, fmt::format("in a stack, {}, whatever its neighbours. Training may have "
                               "magnified a difference in rounding, or an operation may act "
                               "differently on a stack.",
                               early.description)};
}

}  // namespace tune
