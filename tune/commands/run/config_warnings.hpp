#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tune/commands/run/run.hpp"
#include "tune/config/experiment.hpp"
#include "tune/core/any_fact.hpp"

namespace tune {

/// Warnings about settings that are valid, but probably not what the user meant.
std::vector<std::string> find_warnings(const Experiment& experiment, std::int64_t slots,
                                       const Capacity& capacity, const RunOptions& options);

/// Whether a script, or a file among its arguments, names that variable.
bool may_read_tune_config(const Experiment& experiment);

/// For a script that is never given a searched parameter, and shows no sign of reading TUNE_CONFIG.
std::optional<WarningRaised> find_unpassed_warning(const Experiment& experiment);

}  // namespace tune
