#pragma once

#include <memory>

#include "tune/spec/registry.hpp"

namespace tune {

/// Asynchronous successive halving (Li et al. 2020), in the form that stops trials and never
/// pauses them. docs/schedulers.md has the rule.
std::unique_ptr<Scheduler> make_asha(Options& options, const Problem& problem);

}  // namespace tune
