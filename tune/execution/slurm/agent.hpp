#pragma once

#include <filesystem>

namespace tune::cluster {

/// Offers this node to the controller on standard input and output, and runs processes for it
/// until that closes or falls silent. It refuses if it cannot see the file `probe`.
void run_agent(const std::filesystem::path& probe, bool wants_gpus);

}  // namespace tune::cluster
