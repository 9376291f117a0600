#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tune/store/experiment_dir.hpp"

namespace tune {

/// One page of HTML that needs nothing else. `parts` is the folder share/tune/report.
/// For several experiments, it sets them side by side.
std::string report_page(const std::vector<ExperimentDir>& dirs, const std::filesystem::path& parts);

}  // namespace tune
