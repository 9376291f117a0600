#pragma once

#include <cstdint>
#include <optional>

#include "tune/commands/rerun/source.hpp"

namespace tune {

/// Races the best `top` configs on `seeds` fresh seeds, in the source's folder `confirm`. Runs that
/// an earlier call has made there are used again, and its `top` and `seeds` are the defaults.
RunResult confirm(const RerunRequest& request, std::optional<std::int64_t> top,
                  std::optional<std::int64_t> seeds);

}  // namespace tune
