#pragma once

#include <memory>
#include <vector>

#include "tune/core/loop.hpp"
#include "tune/execution/pool/connection.hpp"
#include "tune/execution/pool/ranks.hpp"
#include "tune/store/disk.hpp"

namespace tune {

/// Starts a process for each rank, and presents them as one worker. It passes each order to all
/// ranks, and passes on rank 0's message once every rank has sent one. Rank 0 saves into the
/// checkpoint's top folder, and each other rank into a subfolder. If one fails, it kills them all.
std::unique_ptr<Connection> launch_group(Launcher& launcher, Loop& loop, Disk& disk,
                                         std::vector<Rank> ranks, Connection::Events events);

}  // namespace tune
