#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace tune {

/// Counts the seconds in which this process could run. It stands still while the process is
/// suspended, as by Ctrl-Z or `scontrol suspend`, so that time-outs and the time budget do too.
///
/// Nothing tells a process that it was stopped. So a thread reads the clock ten times a second, and
/// a gap of over a second between two readings is left out.
class RunningClock {
 public:
  RunningClock() : heartbeat_([this](const std::stop_token& stop) { beat(stop); }) {}

  [[nodiscard]] double now() const {
    const std::scoped_lock lock(mutex_);
    return read();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds period{100};

  double read() const {
    const Clock::time_point reading = Clock::now();
    const Clock::duration gap = reading - last_reading_;
    last_reading_ = reading;
    running_ += gap > 10 * period ? period : gap;
    return std::chrono::duration<double>(running_).count();
  }

  void beat(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    std::condition_variable_any wakeup;
    while (!wakeup.wait_for(lock, stop, period, [&] { return stop.stop_requested(); })) read();
  }

  mutable std::mutex mutex_;
  mutable Clock::time_point last_reading_ = Clock::now();
  mutable Clock::duration running_{};
  std::jthread heartbeat_;
};

}  // namespace tune
