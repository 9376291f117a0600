#pragma once

#include <cstdint>
#include <ostream>

#include "tune/store/experiment_dir.hpp"

namespace tune {

enum class ExportFormat : std::uint8_t { csv, jsonl };

/// Writes every result that has not been superseded, by trial and then by iteration.
void export_results(std::ostream& out, const ExperimentDir& dir, ExportFormat format);

/// The same as JSON lines, and then each new result as it comes, until the run ends.
void follow_results(std::ostream& out, const ExperimentDir& dir);

}  // namespace tune
