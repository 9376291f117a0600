#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tune/store/description.hpp"

namespace tune {

/// Writes each module in a checkpoint as `out`/NAME.safetensors: those that were tracked, and those
/// in the trainable's own safetensors and torch.save files. Returns a warning for each that it
/// cannot write whole.
std::vector<std::string> write_weight_files(const std::filesystem::path& checkpoint,
                                            const std::filesystem::path& out,
                                            const Description& experiment,
                                            const std::filesystem::path& installation);

}  // namespace tune
