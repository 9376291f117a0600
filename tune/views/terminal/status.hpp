#pragma once

#include <ostream>

#include "tune/views/snapshot.hpp"

namespace tune {

/// A row for each trial, with the parameters that vary.
void write_status_table(std::ostream& out, const Snapshot& snapshot);

void write_status_json(std::ostream& out, const Snapshot& snapshot);

}  // namespace tune
