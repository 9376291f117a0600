#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tune/views/snapshot.hpp"

namespace tune {

struct SavedFolder {
  /// What it holds.
  std::vector<std::string> names;
  /// About weights that could not be written as NAME.safetensors.
  std::vector<std::string> warnings;
};

/// Writes a result as a folder that stands alone. docs/shipping.md lists its files. `out` is new,
/// empty, or holds only an earlier save, which stays until this one is whole.
SavedFolder save_result(const Moment& moment, const Snapshot& snapshot,
                        const std::filesystem::path& out,
                        const std::filesystem::path& installation);

}  // namespace tune
