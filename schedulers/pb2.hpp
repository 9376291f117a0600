#pragma once

#include <memory>

#include "tune/config/registry.hpp"

namespace tune {

/// Population based bandits (Parker-Holder et al. 2020 and 2021): a clone's values come from a
/// model of how recent values changed the score.
std::unique_ptr<Scheduler> make_pb2(Options& options, const Problem& problem);

}  // namespace tune
