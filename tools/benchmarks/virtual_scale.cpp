// Prints the share of the time that workers are busy, under the real controller and journal.
// Usage: virtual_scale DIR WORKERS STEP_S MESSAGE_S
//
// Time is virtual. Each event takes the time that it really took to handle, and each message
// MESSAGE_S more, for the system calls that no virtual worker makes.

#include <chrono>
#include <iostream>
#include <map>

#include "tools/benchmarks/virtual_workers.hpp"
#include "tune/controller/wired_controller.hpp"
#include "tune/views/tensorboard/event_files.hpp"
#include "tune/views/terminal/standings.hpp"

namespace tune::simulation {
namespace {

using Clock = std::chrono::steady_clock;

// One thread: an event that comes due while another is handled has to wait.
class ChargedLoop final : public Loop {
 public:
  [[nodiscard]] double now() const override {
    return began_at_ + std::chrono::duration<double>(Clock::now() - really_began_at_).count();
  }

  void after(double seconds, Task task) override {
    events_.emplace(now() + seconds, std::move(task));
  }

  // It has another thread, so it costs the loop nothing.
  void in_background(Task work, Task done) override {
    const auto start = Clock::now();
    work();
    const auto taken = Clock::now() - start;
    really_began_at_ += taken;
    after(std::chrono::duration<double>(taken).count(), std::move(done));
  }

  void charge(double seconds) { began_at_ += seconds; }

  void step() {
    const auto event = events_.extract(events_.begin());
    began_at_ = std::max(now(), event.key());
    really_began_at_ = Clock::now();
    event.mapped()();
  }

 private:
  double began_at_ = 0;
  Clock::time_point really_began_at_ = Clock::now();
  std::multimap<double, Task> events_;
};

double busy_share(const ExperimentDir& dir, std::int64_t count, double step_s, double message_s) {
  const Experiment experiment =
      virtual_experiment({{"param_space", {{"x", {{"uniform", {0, 1}}}}}},
                          {"scheduler", {{"type", "asha"}, {"max_t", 64}}}});
  const double span_s = 40 * step_s;
  ChargedLoop loop;
  Random random(0);
  double busy_s = 0;
  VirtualWorkers workers(
      loop,
      {.losses = [](const Config& config) { return Json::array_t(64, config.get<Json>("x")); },
       .step_s =
           [&] {
             loop.charge(message_s);
             const double seconds = step_s * (0.9 + (0.2 * random.uniform()));
             busy_s += std::clamp(span_s - loop.now(), 0.0, seconds);
             return seconds;
           }});
  local_disk().write(dir.journal(), "");
  Standings standings;
  tensorboard::EventFiles event_files(dir, [](const std::string& cause) { throw Error(cause); });
  WiredController wired(
      experiment, dir,
      Capacity(static_cast<std::size_t>(count / 10), {.name = "node", .cpu = 10 * whole_share}),
      {.loop = loop, .launcher = workers, .disk = local_disk()}, {&standings, &event_files},
      {.warn = [](const std::string& warning) { throw Error(warning); },
       .on_tick = [&] { event_files.tick(); },
       .on_done = [](const Outcome& outcome) { throw Error(outcome.error); }});
  event_files.begin();
  wired.controller().start(false);
  while (loop.now() < span_s) loop.step();
  return busy_s / (span_s * static_cast<double>(count));
}

}  // namespace
}  // namespace tune::simulation

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: virtual_scale DIR WORKERS STEP_S MESSAGE_S");
  std::cout << tune::simulation::busy_share(tune::ExperimentDir(argv[1]), std::stoll(argv[2]),
                                            std::stod(argv[3]), std::stod(argv[4]))
            << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
