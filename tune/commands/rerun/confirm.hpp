#pragma once

#include <cstdint>

#include "tune/commands/rerun/source.hpp"

namespace tune {

/// Races the best `top` configs on `seeds` fresh seeds, in the source's folder `confirm`. Runs that
/// an earlier call has made there are used again.
RunResult confirm(const RerunRequest& request, std::int64_t top, std::int64_t seeds);

}  // namespace tune
