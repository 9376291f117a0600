#pragma once

#include <filesystem>
#include <string>

namespace tune {

/// The full path of the program that a command's first word names: from `base_dir` if it has a
/// slash, and otherwise on PATH. Throws a UsageError if there is none that can be run.
std::filesystem::path find_program(const std::string& word, const std::filesystem::path& base_dir);

}  // namespace tune
