#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tune/execution/local/local_host.hpp"

namespace tune {

struct FinishedCommand {
  std::string output;
  /// Empty if it succeeded. Otherwise its exit status and what it wrote to standard error.
  std::string failure;
};

/// Runs a command on the host's loop. Its program is looked for as `find_program` does.
FinishedCommand run_to_end(LocalHost& host, std::vector<std::string> command,
                           const std::filesystem::path& base_dir = ".");

}  // namespace tune
