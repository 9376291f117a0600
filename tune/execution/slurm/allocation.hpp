#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What Slurm has given the job that this process is in.

namespace tune::cluster {

struct AllocatedNode {
  std::string name;
  /// Each component of a heterogeneous job has an id of its own, and an index.
  std::string job;
  std::optional<int> component;
  /// The CPUs that the job may use there: under --hint=nomultithread, one for each core.
  std::optional<std::int64_t> cpus;
};

/// None outside an allocation. Throws a UsageError.
std::vector<AllocatedNode> allocated_nodes();

/// The names in one of Slurm's lists, such as "gpu[08-10,12],login". Throws a UsageError.
std::vector<std::string> expand_host_list(std::string_view list);

/// The numbers in a list such as "4(x2),8".
std::vector<std::int64_t> expand_counts(std::string_view list);

/// How many GPUs the job has on each node that has any, from `scontrol --details show job`.
std::map<std::string, std::int64_t> gpus_by_node(const std::string& job_details,
                                                 const std::string& job);

}  // namespace tune::cluster
