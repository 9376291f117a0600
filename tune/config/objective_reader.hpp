#pragma once

#include <string>
#include <string_view>

#include "tune/config/options.hpp"
#include "tune/core/objective.hpp"

namespace tune {

/// Reads "metric", "mode", "constraints" and "scope". Throws a UsageError.
Objective read_objective(Options& config);

/// Reads one "metric" and its "mode".
Objective read_goal(Options& options);

/// Reads `{"above": x, "below": y}`, of which one may be missing, and returns those that are there.
/// `forms` tells the user what `place` may hold.
Json read_sides(const Json& given, const std::string& place, std::string_view forms);

}  // namespace tune
