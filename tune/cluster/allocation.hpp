#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tune/core/resources.hpp"
#include "tune/pool/local_host.hpp"

// All that tune knows of Slurm.

namespace tune::cluster {

/// The nodes of the allocation that this process is in; none outside one. Throws a UsageError.
std::vector<std::string> allocated_nodes();

/// The names in one of Slurm's lists, such as "gpu[08-10,12],login". Throws a UsageError.
std::vector<std::string> expand_host_list(std::string_view list);

/// Runs one of Slurm's commands on the host's loop, and returns what it printed. If it fails, it
/// throws a UsageError with its complaints.
std::string ask_slurm(LocalHost& host, std::vector<std::string> command);

/// How many GPUs the job has on each node that has any, from `scontrol --details show job`.
std::map<std::string, std::int64_t> gpus_by_node(const std::string& job_details,
                                                 const std::string& job);

/// For each node, the command that runs `program` as a step with all that the job has there.
std::vector<std::vector<std::string>> steps_on(LocalHost& host,
                                               const std::vector<std::string>& nodes,
                                               bool wants_gpus,
                                               const std::vector<std::string>& program);

/// What Slurm gave the step that this process is in.
Node node_of_this_step(bool wants_gpus);

}  // namespace tune::cluster
