#pragma once

#include <string>
#include <vector>

#include "tune/core/lineage.hpp"

namespace tune {

/// A lineage as an indented table of the parameters that change along it. A long one loses its
/// middle.
std::string describe_schedule(const std::vector<Stretch>& stretches);

}  // namespace tune
