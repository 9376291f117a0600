#include "tune/execution/pool/pool.hpp"

#include <doctest/doctest.h>

#include <deque>

#include "tests/simulation/simulated_disk.hpp"
#include "tests/simulation/simulated_loop.hpp"
#include "tune/execution/pool/worker_log.hpp"

using namespace tune;
using protocol::AttemptId;

namespace {

AttemptId attempt_at(std::int64_t trial) { return {.trial = {trial}}; }

// A process whose part the test speaks.
struct Puppet {
  Launch launch;
  ProcessEvents events;
  bool is_hung_up = false;
  bool is_killed = false;

  void greet() const { events.on_input(protocol::encode(protocol::Hello{.trainables = {"a"}})); }
  void say(AttemptId attempt, const protocol::Message& message) const {
    events.on_input(protocol::encode(attempt, message));
  }
  void exit() const { events.on_exit({.description = "died"}); }
};

class Bench final : public Launcher, public Pool::Listener {
 public:
  explicit Bench(Capacity capacity = {{.cpu = whole_share}}, Resources its_request = {})
      : request(its_request),
        pool(*this, loop, disk,
             {.launch = {.command = {"/a"}},
              .capacity = std::move(capacity),
              .max_trials = 8,
              .dir = "/run"}) {
    pool.set_listener(*this);
  }

  // Returns the latest process.
  Puppet& acquire(std::int64_t trial) {
    REQUIRE(pool.make_room({.resources = request}));
    if (pool.acquire(attempt_at(trial), {.resources = request}, {}, "/run/log"))
      on_ready(attempt_at(trial));
    return puppets.back();
  }

  Puppet& start(std::int64_t trial) {
    const std::size_t before = puppets.size();
    Puppet& puppet = acquire(trial);
    if (puppets.size() > before) puppet.greet();
    return puppet;
  }

  FailureKind kind_after(const std::string& error) {
    start(0).say({}, protocol::Finished{.error = error});
    return failures.at(0).kind;
  }

  simulation::SimulatedLoop loop{Random(0)};
  simulation::SimulatedDisk disk{Random(0)};
  std::deque<Puppet> puppets;
  std::vector<Failure> failures;
  std::vector<TrialId> speakers;
  Resources request;
  Pool pool;

  struct PuppetProcess final : Process {
    explicit PuppetProcess(Puppet& its) : puppet(&its) {}
    [[nodiscard]] std::int64_t pid() const override { return 1; }
    bool send(std::string /*line*/) override { return true; }
    void drain_output() override {}
    void hang_up() override { puppet->is_hung_up = true; }
    void kill(bool /*is_forced*/) override { puppet->is_killed = true; }
    Puppet* puppet;
  };

  std::unique_ptr<Process> launch(const Launch& launch, ProcessEvents events) override {
    return std::make_unique<PuppetProcess>(
        puppets.emplace_back(Puppet{.launch = launch, .events = std::move(events)}));
  }
  void on_ready(AttemptId attempt) override { pool.send(attempt, protocol::Start{}); }
  void on_message(AttemptId attempt, protocol::Message message) override {
    speakers.push_back(attempt.trial);
    if (const auto* finished = std::get_if<protocol::Finished>(&message))
      pool.release(attempt, *finished);
  }
  void on_failure(AttemptId /*attempt*/, Failure failure) override {
    failures.push_back(std::move(failure));
  }
  void on_warning(const std::string& /*warning*/) override {}
  void on_room() override {}
};

const Node& gpu_node() {
  static const Node node{.cpu = whole_share, .gpus = {{.id = "0"}}};
  return node;
}

}  // namespace

TEST_CASE("the pool reuses a worker, and routes its messages by attempt") {
  Bench bench;
  bench.start(0).say(attempt_at(0), protocol::Finished{});
  const Puppet& same = bench.start(1);
  same.say(attempt_at(0), protocol::Report{.metrics = Json::object()});
  same.say(attempt_at(1), protocol::Report{.metrics = Json::object()});
  CHECK(bench.puppets.size() == 1);
  CHECK(bench.speakers == std::vector<TrialId>{{0}, {1}});
}

TEST_CASE("a killed worker holds its resources until its process is gone") {
  Bench bench;
  const Puppet& puppet = bench.start(0);
  CHECK(bench.pool.kill_worker({}, FailureKind::worker, "hung").error == "the worker hung");
  CHECK(puppet.is_killed);
  CHECK_FALSE(bench.pool.make_room({.resources = bench.request}));
  puppet.exit();
  CHECK(bench.pool.make_room({.resources = bench.request}));
  CHECK(bench.failures.empty());
}

TEST_CASE("the pool says whose a failure is") {
  using enum FailureKind;
  const std::string no_memory = "CUDA out of memory";
  CHECK(Bench().kind_after("bad shape") == trial);
  CHECK(Bench({gpu_node()}, {.gpu = whole_share / 2}).kind_after(no_memory) == device);
  CHECK(Bench({gpu_node()}, {.gpu = whole_share}).kind_after(no_memory) == trial);
  CHECK(Bench().kind_after("/dev/shm/x: No space left on device") == trial);

  Bench bench;
  SUBCASE("a crash") {
    bench.start(0).exit();
    CHECK(bench.failures.at(0).kind == worker);
  }
  SUBCASE("a crash before the greeting") {
    bench.acquire(0).exit();
    CHECK(bench.failures.at(0).kind == startup);
  }
  SUBCASE("a time-out before the greeting") {
    bench.acquire(0);
    CHECK(bench.pool.kill_worker({}, worker, "timed out").kind == startup);
  }
  SUBCASE("a reused worker that dies before its next start") {
    const Puppet& puppet = bench.start(0);
    puppet.say({}, protocol::Finished{});
    bench.pool.acquire(attempt_at(1), {.resources = bench.request}, {}, "/run/log");
    puppet.exit();
    CHECK(bench.failures.at(0).kind == startup);
  }
  SUBCASE("a lost node") {
    const Puppet& puppet = bench.start(0);
    bench.pool.give_up_node(0);
    puppet.exit();
    CHECK(bench.failures.at(0).kind == node);
  }
  SUBCASE("a quota that only a write shows") {
    bench.disk.fill_in(1);
    CHECK(bench.kind_after("Disk quota exceeded") == run);
  }
}

TEST_CASE("a worker is kept after an error, but not after one of its GPU") {
  for (const bool is_of_gpu : {false, true}) {
    Bench bench;
    bench.kind_after(is_of_gpu ? "CUDA error: an illegal memory access" : "bad shape");
    CHECK(bench.puppets.front().is_hung_up == is_of_gpu);
  }
}

TEST_CASE("a node where three workers do not start is given up, and no trial is blamed") {
  Bench bench({{.name = "a", .cpu = 2 * whole_share}, {.name = "b", .cpu = whole_share}});
  for (int tries = 0; tries < 3; ++tries) {
    bench.acquire(0).exit();
    CHECK(bench.puppets.back().launch.node == 0);
    CHECK(bench.failures.back().kind == FailureKind::node);
  }
  CHECK(bench.acquire(0).launch.node == 1);
}

TEST_CASE("a group speaks once all its ranks have, and one rank's error fails it as a whole") {
  Bench bench({{.cpu = 2 * whole_share}}, {.workers = 2, .is_group = true});
  bench.acquire(0).events.on_address("here", 1);
  for (const Puppet& rank : bench.puppets) rank.greet();
  bench.puppets[1].say({}, protocol::Report{.metrics = Json::object()});
  CHECK(bench.speakers.empty());
  bench.puppets[0].say({}, protocol::Report{.metrics = Json::object()});
  CHECK(bench.speakers.size() == 1);

  bench.puppets[1].say({}, protocol::Finished{.error = "bad shape"});
  CHECK(bench.puppets[0].is_killed);
  for (const Puppet& rank : bench.puppets) rank.events.on_exit({.cause = Exit::Cause::killed});
  REQUIRE(bench.failures.size() == 1);
  CHECK(bench.failures[0].error == "rank 1: bad shape");
  CHECK(bench.failures[0].kind == FailureKind::trial);
}

TEST_CASE("a log stays under its cap over several attempts, and keeps its head and tail") {
  constexpr std::size_t cap = 6400;
  simulation::SimulatedDisk disk{Random(0)};
  WorkerLog log(disk, "/log", cap);
  std::string all;
  for (int line = 0; line < 5000; ++line) {
    if (line % 300 == 0) log = WorkerLog(disk, "/log", cap);
    all += std::to_string(line) + '\n';
    log.write(std::to_string(line) + '\n');
    REQUIRE(disk.find("/log")->bytes.size() <= cap);
  }
  const std::string kept = disk.read_all("/log");
  CHECK(kept.starts_with(all.substr(0, cap / 2) + "\n[tune: output is left out"));
  CHECK(kept.ends_with(all.substr(all.size() - (cap / 64))));
}
