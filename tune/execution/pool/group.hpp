#pragma once

#include <memory>
#include <vector>

#include "tune/core/loop.hpp"
#include "tune/execution/pool/launcher.hpp"
#include "tune/execution/pool/ranks.hpp"
#include "tune/store/disk.hpp"

namespace tune {

/// Starts a process for each rank, and makes them speak as one worker. It says a thing when all of
/// them have, in rank 0's words, and passes each order to all. Rank 0 saves into the checkpoint's
/// top folder, and each other into one inside. If one fails, it kills them all and exits.
std::unique_ptr<Process> launch_group(Launcher& launcher, Loop& loop, Disk& disk,
                                      std::vector<Rank> ranks, ProcessEvents events);

}  // namespace tune
