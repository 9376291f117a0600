#pragma once

#include <string>
#include <vector>

#include "tune/store/description.hpp"

namespace tune {

/// A checksum for each file of the trainable's code, by its path from `base_dir`: the program or
/// script that the config names, and the Python files beside it that those import.
Json source_checksums(const Description& description);

/// The files that are in both, and differ.
std::vector<std::string> edited_sources(const Json& before, const Json& now);

}  // namespace tune
