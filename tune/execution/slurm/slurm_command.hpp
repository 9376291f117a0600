#pragma once

#include <string>
#include <vector>

#include "tune/execution/local/local_host.hpp"

namespace tune::cluster {

/// How one of Slurm's commands ended.
struct SlurmAnswer {
  std::string output;
  /// Empty if it succeeded. Otherwise its exit status and what it wrote to standard error.
  std::string failure;
};

/// Runs a command on the host's loop. Throws a UsageError if there is no such program.
SlurmAnswer run_slurm_command(LocalHost& host, std::vector<std::string> command);

/// Returns the output of a command that only reads. It is tried up to three times, since a busy
/// Slurm controller lets requests time out. Throws a UsageError if it still fails.
std::string query_slurm(LocalHost& host, const std::vector<std::string>& command);

}  // namespace tune::cluster
