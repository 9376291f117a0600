#pragma once

#include <cstdint>
#include <functional>
#include <ostream>

#include "tune/store/experiment_dir.hpp"

namespace tune {

enum class ExportFormat : std::uint8_t { csv, jsonl };

/// Writes every result that has not been superseded, by trial and then by iteration.
void export_results(std::ostream& out, const ExperimentDir& dir, ExportFormat format);

/// The same as JSON lines, and then each new result as it comes, until the run has ended
/// and is not expected to start again.
void follow_results(std::ostream& out, const ExperimentDir& dir,
                    const std::function<bool()>& is_expected);

}  // namespace tune
