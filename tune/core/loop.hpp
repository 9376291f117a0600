#pragma once

#include <functional>

namespace tune {

/// Time and background work, real or simulated. Every callback runs on the loop's one thread.
class Loop {
 public:
  using Task = std::function<void()>;

  Loop() = default;
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  virtual ~Loop() = default;

  /// Seconds since some moment. It never goes back.
  [[nodiscard]] virtual double now() const = 0;

  virtual void after(double seconds, Task task) = 0;

  /// Runs `work` off the loop, in no set order with other work, and then `done` on it. What
  /// `work` throws is thrown on the loop in place of `done`.
  virtual void in_background(Task work, Task done) = 0;
};

}  // namespace tune
