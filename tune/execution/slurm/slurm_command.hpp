#pragma once

#include <string>
#include <vector>

#include "tune/execution/local/local_host.hpp"

namespace tune::cluster {

/// Returns the output of a command that only reads. It is tried up to three times, since a busy
/// Slurm controller lets requests time out. Throws a UsageError if it still fails.
std::string query_slurm(LocalHost& host, const std::vector<std::string>& command);

}  // namespace tune::cluster
