#pragma once

#include <memory>

#include "tune/config/registry.hpp"

namespace tune {

/// The median stopping rule (Golovin et al. 2017). docs/schedulers.md has the rule.
std::unique_ptr<Scheduler> make_median_stopping(Options& options, const Problem& problem);

}  // namespace tune
