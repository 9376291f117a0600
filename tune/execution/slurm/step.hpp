#pragma once

#include <string>
#include <vector>

#include "tune/core/resources.hpp"
#include "tune/execution/local/local_host.hpp"
#include "tune/execution/slurm/allocation.hpp"

// The Slurm step that tune runs on each node, from outside and from inside.

namespace tune::cluster {

/// For each node, the command that runs `program` as a step with all that the job has there.
std::vector<std::vector<std::string>> steps_on(LocalHost& host,
                                               const std::vector<AllocatedNode>& nodes,
                                               bool wants_gpus,
                                               const std::vector<std::string>& program);

/// What Slurm gave the step that this process is in. It counts every hardware thread as a CPU.
Node node_of_this_step(bool wants_gpus);

}  // namespace tune::cluster
