#pragma once

#include <optional>
#include <vector>

#include "tune/views/terminal/console.hpp"
#include "tune/views/terminal/plan.hpp"
#include "tune/views/terminal/standings.hpp"

namespace tune {

/// A run at one moment.
struct RunView {
  const Plan& plan;
  /// Empty where it is not known.
  const Capacity& capacity;
  const ExperimentState& state;
  const Standings& standings;
  double elapsed_s = 0;
  bool is_live = true;
  /// From 0 to 1, if the run has a known end.
  std::optional<double> done;
  std::optional<double> left_s;
};

/// The frame of the live view, fitted to the screen.
std::vector<Line> dashboard(const RunView& now, const Screen& screen);

}  // namespace tune
