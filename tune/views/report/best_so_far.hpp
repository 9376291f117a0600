#pragma once

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "tune/views/history.hpp"

namespace tune {

/// A result's metric, and how far the whole experiment had got with it.
struct TimedValue {
  TimedValue(const Result& result, const ExperimentState& state)
      : elapsed_s(state.elapsed_s()),
        iterations(state.result_count()),
        value(result.number(state.objective().metric).value_or(NAN)),
        rating(state.objective().rate(result).value_or(Rating())) {}

  double elapsed_s;
  std::int64_t iterations;
  double value;
  Rating rating;
};

/// The feasible results that could win, in the order in which they came. Those that the one before
/// them in their trial dominates are left out.
std::vector<std::pair<TimedValue, TrialId>> arrivals_of(const ExperimentState& state,
                                                        const History<TimedValue>& history);

/// The results that beat all before them, each with "seconds", "iterations", "value" and "trial".
/// Only results that could win take part, so the last is the experiment's best. With several
/// objectives it is empty.
Json records_of(const ExperimentState& state, const History<TimedValue>& history);

}  // namespace tune
