#pragma once

#include <string>

#include "tune/core/json.hpp"

namespace tune {

/// Throws a UsageError for a part of a search space that is a domain in another tool's words, such
/// as a W&B sweep's {"min": 0, "max": 1}. tune would hand it to every trial as a constant.
void refuse_foreign_domains(const Json& space, const std::string& place);

}  // namespace tune
