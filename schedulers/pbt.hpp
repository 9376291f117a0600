#pragma once

#include <memory>

#include "tune/config/registry.hpp"

namespace tune {

/// Population based training (Jaderberg et al. 2017): a clone's values are its donor's, each scaled
/// or drawn anew.
std::unique_ptr<Scheduler> make_pbt(Options& options, const Problem& problem);

}  // namespace tune
