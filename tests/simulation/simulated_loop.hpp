#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "tune/core/loop.hpp"
#include "tune/core/random.hpp"

namespace tune::simulation {

/// Virtual time. Events run in the order of (time, sequence), and background jobs overtake each
/// other at random.
class SimulatedLoop final : public Loop {
 public:
  explicit SimulatedLoop(Random random) : random_(random) {}

  [[nodiscard]] double now() const override { return now_; }

  void after(double seconds, Task task) override {
    events_.emplace(std::pair(now_ + seconds, sequence_++), std::move(task));
  }

  void in_background(Task work, Task done) override {
    after(delay(), [this, work = std::move(work), done = std::move(done)] {
      work();
      after(delay(), done);
    });
  }

  /// Runs the next event, if there is one.
  bool step() {
    if (events_.empty()) return false;
    const auto event = events_.extract(events_.begin());
    now_ = event.key().first;
    event.mapped()();
    return true;
  }

 private:
  double delay() { return random_.uniform() * (random_.below(8) == 0 ? 0.15 : 0.005); }

  Random random_;
  double now_ = 0;
  std::int64_t sequence_ = 0;
  std::map<std::pair<double, std::int64_t>, Task> events_;
};

}  // namespace tune::simulation
