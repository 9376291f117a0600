#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "tune/core/loop.hpp"

namespace tune {

/// Rings once for each wait that lasts unusually long: 10 s, or five times the longest wait that
/// has come to an end. It keeps at most one timer, however many waits there are.
class WaitAlarm {
 public:
  WaitAlarm(Loop& loop, std::function<void(double waited_s)> ring)
      : loop_(&loop), ring_(std::move(ring)) {}
  WaitAlarm(const WaitAlarm&) = delete;
  WaitAlarm& operator=(const WaitAlarm&) = delete;
  ~WaitAlarm() = default;

  /// Does nothing during a wait.
  void begin_wait() {
    if (since_) return;
    since_ = loop_->now();
    if (!timer_) check_in(patience_s_);
  }

  void end_wait() {
    if (since_) patience_s_ = std::max(patience_s_, 5 * (loop_->now() - *since_));
    since_.reset();
  }

 private:
  void check_in(double seconds) {
    timer_ = std::make_shared<bool>();
    loop_->after(seconds, [this, timer = std::weak_ptr(timer_)] {
      if (timer.expired()) return;
      timer_.reset();
      if (!since_) return;
      const double left_s = *since_ + patience_s_ - loop_->now();
      left_s > 1e-3 ? check_in(left_s) : ring_(patience_s_);
    });
  }

  Loop* loop_;
  std::function<void(double)> ring_;
  double patience_s_ = 10;
  std::optional<double> since_;
  // Set while a timer is pending, which does nothing once this is gone.
  std::shared_ptr<bool> timer_;
};

}  // namespace tune
