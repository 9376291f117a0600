#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tune/store/description.hpp"

// An experiment's project: the config's folder, with the code that the config names there.

namespace tune {

/// The words under "trainable" that are paths of files.
std::vector<std::filesystem::path> named_files(const Description& description);

/// Whether `folder` differs from the description's `base_dir`, but has files of the same names: the
/// config and the code that it names.
bool is_copy_of_project(const std::filesystem::path& folder, const Description& description);

/// One checksum of all the files that the config names in `base_dir`. It tells projects apart.
std::string project_checksum(const Description& description);

}  // namespace tune
