#pragma once

#include <memory>

#include "tune/config/registry.hpp"

namespace tune {

/// Asynchronous successive halving (Li et al. 2020), which stops trials at a rung or, with
/// "promotion", pauses them there. docs/schedulers.md has the rules.
std::unique_ptr<Scheduler> make_asha(Options& options, const Problem& problem);

}  // namespace tune
