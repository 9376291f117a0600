#pragma once

#include "tune/config/experiment.hpp"
#include "tune/config/options.hpp"

namespace tune {

/// Whether `replay`, `retrain` or `confirm` wrote this config.
inline bool is_of_reruns(const Json& config) {
  return config.contains("rerun") || config.contains("confirm");
}

/// Reads "rerun" or "confirm". Their algorithms replace the experiment's, and their configs join
/// its space, where a script's placeholders are looked up.
void read_reruns(Options& config, Experiment& experiment);

}  // namespace tune
