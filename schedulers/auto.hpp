#pragma once

#include <memory>

#include "tune/config/registry.hpp"

namespace tune {

/// Successive halving that learns how hard to cut at each rung, and spends the end of the run's
/// budget on finishing the best trials.
std::unique_ptr<Scheduler> make_auto_scheduler(Options& options, const Problem& problem);

}  // namespace tune
