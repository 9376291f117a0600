#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tune/config/options.hpp"
#include "tune/core/experiment_state.hpp"

namespace tune {

/// When the members of a population come to a perturbation point.
struct PerturbationClock {
  explicit PerturbationClock(Options& options);

  std::string time_attr;
  double interval;
  double burn_in;
};

/// A time and the rating there, which may not be finite.
struct Mark {
  double t = 0;
  Rating rating;
};

/// The end of one interval: its first result that has a score and can be saved.
struct PerturbationPoint {
  std::int64_t iteration = 0;
  Mark mark;
  /// The time that its last iteration took.
  double pace = 0;
  /// Where the interval began, unless it was the first.
  std::optional<Mark> start;
  /// The donor's mark, if the member was exploited here.
  std::optional<Mark> inherited;
  /// Whether the member has been let go on.
  bool is_passed = false;
};

/// One member's perturbation points, as its facts give them.
class Member {
 public:
  [[nodiscard]] const std::vector<PerturbationPoint>& points() const { return points_; }

  /// The point that the member has come to and not yet passed, or null.
  [[nodiscard]] const PerturbationPoint* open_point() const;
  /// The point whose checkpoint others may take, or null. A clone has none until its next point.
  [[nodiscard]] const PerturbationPoint* standing(const TrialState& trial) const;

  /// The time from which its next point is due, if its latest result is that of `iteration`.
  [[nodiscard]] double next_point(std::int64_t iteration, const PerturbationClock& clock) const;

  void take_result(const Result& result, const Objective& objective,
                   const PerturbationClock& clock);
  /// For an attempt that begins after `iteration`, whose time was `t`.
  void go_back(std::int64_t iteration, double t, bool is_cloned);
  void inherit(Mark donors);
  void pass();

 private:
  [[nodiscard]] std::optional<Mark> interval_start() const;

  std::vector<PerturbationPoint> points_;
  double latest_t_ = 0;
};

}  // namespace tune
