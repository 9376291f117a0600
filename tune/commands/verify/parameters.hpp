#pragma once

#include <vector>

#include "tune/commands/verify/test_runs.hpp"
#include "tune/commands/verify/verify.hpp"
#include "tune/core/config.hpp"
#include "tune/core/space.hpp"

namespace tune {

/// Up to three other values for a parameter: a moderate change, then the ends of its range, since
/// some parameters only matter there.
std::vector<Json> other_values(const Space& values, const Json& value);

/// Whether `config` has a searched parameter that the scheduler does not mutate. Each mutated one
/// has a check of its own.
bool has_parameters_to_check(const Problem& problem, const Config& config);

/// Whether each of those changes some metric. If it `reuses`, all its runs share one process.
CheckOutcome check_parameters(TestRuns& runs, bool reuses);

}  // namespace tune
