#include "tune/execution/pool/wait_alarm.hpp"

#include <map>

#include "tests/fixtures.hpp"

using namespace tune;

namespace {

struct Clock final : Loop {
  [[nodiscard]] double now() const override { return time; }
  void after(double seconds, Task task) override { timers.emplace(time + seconds, task); }
  void in_background(Task /*work*/, Task /*done*/) override {}

  void pass(double seconds) {
    const double end = time + seconds;
    while (!timers.empty() && timers.begin()->first <= end) {
      const auto timer = timers.extract(timers.begin());
      time = timer.key();
      timer.mapped()();
    }
    time = end;
  }

  double time = 0;
  std::multimap<double, Task> timers;
};

}  // namespace

TEST_CASE("any wait that is far longer than those before it rings the alarm, once") {
  Clock clock;
  std::vector<double> rung;
  WaitAlarm alarm(clock, [&](double waited_s) { rung.push_back(waited_s); });
  const auto wait = [&](double seconds) {
    alarm.begin_wait();
    clock.pass(seconds);
    alarm.end_wait();
  };
  for (int round = 0; round < 1000; ++round) wait(0.5);
  CHECK(rung.empty());
  CHECK(clock.timers.size() <= 1);
  wait(30);
  wait(100);
  wait(5000);
  CHECK(rung == std::vector<double>{10, 500});
}
