#pragma once

#include <utility>

#include "tests/simulation/auditor.hpp"
#include "tests/simulation/scenario.hpp"
#include "tune/controller/driver_link.hpp"
#include "tune/core/loop.hpp"

namespace tune::simulation {

/// Answers after a random time, and so out of order. It adds "twice" to each config, and stops
/// trials as `is_stopped_at` says.
class SimulatedDriver final : public DriverLink {
 public:
  SimulatedDriver(Loop& loop, Random random) : loop_(&loop), random_(random) {}

  void tell(const Json& event) override {
    require(event.at("config").contains("twice"), "the driver hears only of completed configs");
  }

  void ask(Json question, Listener on_answer) override {
    Json answer;
    if (has_failed_) {
      answer["abort"] = true;
    } else if (question["type"] == "config") {
      answer["config"] = question["config"];
      answer["config"]["twice"] = 2 * question["config"]["x"].get<double>();
    } else {
      answer["stop"] = is_stopped_at(question["metrics"]);
    }
    loop_->after(random_.below(10) == 0 ? 2 : 0.05 * random_.uniform(),
                 [answer, on_answer = std::move(on_answer)] { on_answer(answer); });
  }

  void listen(Listener listener) override { listener_ = std::move(listener); }
  void stop_all() { listener_({{"stop_all", true}}); }
  void fail() {
    has_failed_ = true;
    listener_({{"abort", true}});
  }

 private:
  Loop* loop_;
  Random random_;
  Listener listener_;
  bool has_failed_ = false;
};

}  // namespace tune::simulation
