#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tune/core/experiment_state.hpp"
#include "tune/protocol/messages.hpp"

namespace tune {

struct NotationFindings {
  /// What the result shows for the first time. The caller adds these to the state.
  std::vector<NotationSeen> news;
  /// Set if an earlier result, of any trial, has spelt the metric otherwise.
  std::optional<std::string> error;
};

/// Compares how a script's result spells the metric with the results before it.
NotationFindings check_notation(const protocol::Report& report, const ExperimentState& state);

}  // namespace tune
