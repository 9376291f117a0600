#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tune/commands/rerun/source.hpp"

namespace tune {

/// What to confirm. By default each is as in the last call.
struct Contest {
  std::optional<std::int64_t> top;
  std::optional<std::int64_t> seeds;
  /// In place of the best `top`.
  std::vector<TrialId> trials;
};

/// Races the best `top` configs on `seeds` fresh seeds, in the source's folder `confirm`. With
/// several objectives they are spread along the Pareto front. Runs that an earlier call has made
/// there are used again.
RunResult confirm(const RerunRequest& request, Contest contest);

}  // namespace tune
