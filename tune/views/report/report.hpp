#pragma once

#include <filesystem>
#include <string>

#include "tune/store/experiment_dir.hpp"

namespace tune {

/// One page of HTML that needs nothing else. `parts` is the folder share/tune/report.
std::string report_page(const ExperimentDir& dir, const std::filesystem::path& parts);

}  // namespace tune
