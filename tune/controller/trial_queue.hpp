#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "tune/core/experiment_state.hpp"

namespace tune {

/// When a trial whose attempt is over gets its next one.
enum class Turn : std::uint8_t {
  first,
  last,
  /// First, if it has got further than at its previous failure. Otherwise last, after a delay that
  /// doubles from 0.25 s to a minute.
  backed_off,
  /// First, but no trial at all starts for half a second.
  after_cooldown,
  never
};

/// Which trials wait for a worker, which the scheduler holds, and who is next.
class TrialQueue {
 public:
  /// For a new trial, or one that a resume finds unfinished.
  void add(TrialId trial) { put_back(trial, Turn::last, 0); }

  /// The trial that is to start next, if any may start now.
  [[nodiscard]] std::optional<TrialId> next() const;
  /// Takes that trial. It is active until it is put back.
  TrialId take();
  /// A trial that the scheduler holds stays held, whatever `turn` is. `now` is the loop's time.
  void put_back(TrialId trial, Turn turn, double now);
  /// Lets in the trials whose delay is over by `now`, and ends a cool-down that is.
  void advance_to(double now);

  /// Keeps the trial out of the line until `wake`. It may still be active, cleaning up.
  void hold(TrialId trial) { held_.insert(trial); }
  /// Returns false if the trial is not held.
  bool wake(TrialId trial);

  /// Call it before putting back a trial that is charged for a failure. Returns whether the trial
  /// has failed before, and has got further since.
  bool count_failure(const TrialState& trial, const std::string& error);
  /// For a trial whose attempt has had results and no failure.
  void forget_failures(TrialId trial) { failures_.erase(trial); }
  /// The last error, if the trial has failed twice or more in a row, and not got further since.
  [[nodiscard]] std::optional<std::string> repeated_error(const TrialState& trial) const;

  [[nodiscard]] const std::set<TrialId>& held() const { return held_; }
  [[nodiscard]] bool is_cooling_down() const { return cooldown_until_.has_value(); }
  /// Whether any trial is in the line, or will join it after a delay.
  [[nodiscard]] bool has_waiting() const { return !line_.empty() || !delayed_.empty(); }
  [[nodiscard]] bool has_active() const { return !active_.empty(); }

 private:
  struct Failures {
    int in_a_row = 0;
    /// The furthest iteration at which it has failed.
    std::int64_t iteration = 0;
    std::string last_error;
  };

  std::deque<TrialId> line_;
  // By the time at which they join the line.
  std::multimap<double, TrialId> delayed_;
  std::set<TrialId> held_;
  std::set<TrialId> active_;
  std::map<TrialId, Failures> failures_;
  std::optional<double> cooldown_until_;
};

}  // namespace tune
