#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tune/config/options.hpp"
#include "tune/core/scheduler.hpp"

namespace tune {

/// A rating, and the time that it is for. Only ratings for one time are compared.
struct TimedRating {
  double t = 0;
  Rating rating;
};

/// A result that has reached a rung.
struct Arrival {
  std::int64_t rung = 0;
  TimedRating reported;
  /// Interpolated at the rung's own time. Nothing if the trial has no score from before that.
  std::optional<TimedRating> at_rung;
};

/// Whether the trials at one rung have all reported at the same time, such as 3,000 steps for the
/// rung at 2,500. If so their scores compare as they are, and otherwise at the rung's own time.
class RungTimes {
 public:
  /// Returns whether that has changed what `comparable` gives for earlier arrivals.
  bool note(const Arrival& arrival);
  [[nodiscard]] bool are_mixed() const { return are_mixed_; }
  [[nodiscard]] TimedRating comparable(const Arrival& arrival) const {
    return are_mixed_ ? arrival.at_rung.value_or(arrival.reported) : arrival.reported;
  }

 private:
  std::optional<double> first_;
  bool are_mixed_ = false;
};

/// Where the rungs of successive halving lie: at `grace_period` × `reduction_factor`^k, below
/// `max_t` if there is one.
class Ladder {
 public:
  explicit Ladder(Options& options);

  [[nodiscard]] Scheduler::Traits traits() const;
  [[nodiscard]] double reduction_factor() const { return reduction_factor_; }

  /// The highest rung that `result` has reached.
  [[nodiscard]] std::optional<std::int64_t> rung_at(const Result& result) const;

  /// The first rung beyond the trial's latest result.
  [[nodiscard]] Scheduler::Limit next_rung(const TrialState& trial) const;

  /// For the trial's latest result. Nothing if that has no score, or is below the first rung.
  [[nodiscard]] std::optional<Arrival> arrival_of(const TrialState& trial,
                                                  const Objective& objective) const;

 private:
  [[nodiscard]] double time_of(std::int64_t rung) const;

  std::string time_attr_;
  std::optional<double> max_t_;
  double reduction_factor_;
  double grace_period_;
};

}  // namespace tune
