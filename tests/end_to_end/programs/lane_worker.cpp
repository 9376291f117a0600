// A trainable in lanes, with no libtorch. Its score sums its draws and its values of "x".

#include <unistd.h>

#include <csignal>
#include <iostream>

#include "tune/core/descriptor.hpp"
#include "tune/worker.hpp"

namespace {

// At the iteration "at", a lane has the "fault": "crash", "hang", "throw", "fail" or "text".
class Walker final : public tune::Lane {
 public:
  static std::vector<std::string> shared() { return {"shape"}; }

  explicit Walker(tune::Trial& trial)
      : Lane(trial),
        tracked_(trial.track(
            [this](const auto& dir) { tune::write_file(dir / "sum", tune::Json(sum_).dump()); },
            [this](const auto& dir) { sum_ = std::stod(tune::read_file(dir / "sum")); })) {
    if (fault_ == "set-up") throw tune::Error("a bad config");
  }

  [[nodiscard]] bool is_done() const override { return iteration() >= config().get("steps", 1000); }

  static void step(std::span<Walker* const> lanes) {
    std::cout << "a step of " << lanes.size() << '\n';
    ::usleep(lanes.front()->config().get("sleep_us", 0U));
    for (Walker* lane : lanes) lane->walk(lanes);
  }

 private:
  void walk(std::span<Walker* const> lanes) {
    const std::string fault = iteration() + 1 == config().get("at", 2) ? fault_ : "";
    if (fault == "crash") std::raise(SIGKILL);
    if (fault == "hang") ::pause();
    if (fault == "throw") throw tune::Error("a bad step");
    if (fault == "fail") fail("a bad lane");
    // With "leaks", a lane takes its stack's first "x".
    const Walker* source = config().get("leaks", false) ? lanes.front() : this;
    sum_ += source->config().get("x", 0.0) + (static_cast<double>(step_seed() % 1000) / 1e4);
    tune::Metrics metrics{{"score", fault == "text" ? tune::Json("good") : tune::Json(sum_)}};
    if (!config().get("quiet", false)) {
      metrics.set("lanes", lanes.size());
      metrics.set("stack_shape", lanes.front()->config().get("shape", 0));
      metrics.set("pid", ::getpid());
    }
    report(metrics);
  }

  std::string fault_ = config().get("fault", "");
  double sum_ = 0;
  tune::Tracked tracked_;
};

}  // namespace

int main(int argc, char** argv) {
  return tune::serve(argc, argv, {{"walker", tune::stacked<Walker>()}});
}
