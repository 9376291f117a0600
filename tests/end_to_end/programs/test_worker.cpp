// Trainables that do what their config tells them to, well or badly.

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <thread>
#include <vector>

#include "tune/core/descriptor.hpp"
#include "tune/worker.hpp"
#include "tune/worker/runtime.hpp"

namespace {

namespace fs = std::filesystem;
using tune::Json;
using tune::Trial;

void sleep_s(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

int draw() { return std::rand(); }  // NOLINT(misc-predictable-rand): it is to be predictable

Json variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? Json(value) : Json();
}

void append(const fs::path& file, const std::string& line) {
  std::ofstream(file, std::ios::app) << line + '\n';
}

[[noreturn]] void hang() {
  std::signal(SIGTERM, SIG_IGN);
  while (true) sleep_s(1);
}

// A child and an orphaned daemon in a session of its own, both deaf to TERM.
void start_descendants(const fs::path& pids) {
  for (const bool is_daemon : {false, true}) {
    if (::fork() != 0) continue;
    if (is_daemon && (::setsid() < 0 || ::fork() != 0)) ::_exit(0);
    std::signal(SIGTERM, SIG_IGN);
    append(pids, std::to_string(::getpid()));
    hang();
  }
}

// Stands in for a library that holds memory on a device.
class DeviceRuntime final : public tune::worker::Runtime {
 public:
  static inline std::int64_t held = 0;
  void seed(std::uint64_t /*seed*/) override {}
  void save_generators(Json& /*states*/) override {}
  void load_generators(const Json& /*states*/) override {}
  std::int64_t trim_device_memory() override { return held; }
};

// Does "fault" at the place that "fault_at" names: "setup", "save", "cleanup" or an iteration. It
// spares trials outside "fault_trials", and stops after "fault_times" or once "mended" exists.
void maybe_fault(Trial& trial, const Json& place) {
  const tune::Config& config = trial.config();
  if (!config.contains("fault") || config.get<Json>("fault_at", "setup") != place) return;
  const auto trials = config.get<std::vector<std::int64_t>>("fault_trials", {trial.id()});
  if (std::ranges::count(trials, trial.id()) == 0 || fs::exists("mended")) return;
  append(trial.dir() / "faults", "");
  if (fs::file_size(trial.dir() / "faults") > config.get<std::size_t>("fault_times", 1000)) return;

  const auto fault = config.get<std::string>("fault");
  std::printf("last words");
  if (fault == "segv") {
    std::signal(SIGSEGV, SIG_DFL);  // past a sanitizer's handler
    std::raise(SIGSEGV);
  }
  if (fault == "exit") std::_Exit(3);
  if (fault == "throw_int") throw 42;  // NOLINT(*-exception-baseclass): that is the fault
  if (fault == "hang") {
    start_descendants("descendants");
    hang();
  }
  throw std::runtime_error(fault);
}

class SlowCleanUp {
 public:
  explicit SlowCleanUp(Trial& trial) : trial_(&trial) {}
  SlowCleanUp(const SlowCleanUp&) = delete;
  SlowCleanUp& operator=(const SlowCleanUp&) = delete;
  ~SlowCleanUp() {  // NOLINT(*-exception-escape): a throw from here is one of the faults
    sleep_s(trial_->config().get<double>("cleanup_s", 0));
    maybe_fault(*trial_, "cleanup");
  }

 private:
  Trial* trial_;
};

// A random walk, so that a result tells whether state and generator were both carried over.
void walk(Trial& trial) {
  const tune::Config& config = trial.config();
  const SlowCleanUp clean_up(trial);
  maybe_fault(trial, "setup");
  if (config.get<bool>("endless", false)) tune::detail::mark_endless(trial);
  std::int64_t position = 0;
  const auto save = [&](const fs::path& dir) {
    sleep_s(config.get<double>("save_s", 0));
    tune::write_file(dir / "position", std::to_string(position));
    maybe_fault(trial, "save");
    tune::write_file(dir / "ballast", std::string(config.get<std::size_t>("ballast", 0), 'x'));
  };
  const auto load = [&](const fs::path& dir) {
    position = std::stoll(tune::read_file(dir / "position"));
  };
  std::optional<tune::Tracked> tracked;
  if (config.get<bool>("track", false)) tracked.emplace(trial.track("walk", save, load));

  const auto curve = config.get<std::vector<Json>>("curve", {});
  const auto steps =
      config.get<std::int64_t>("steps", curve.empty() ? 1'000'000 : std::ssize(curve));
  while (trial.iteration() < steps) {
    const std::int64_t step = trial.iteration() + 1;
    if (config.get<bool>("log_steps", false)) append(trial.dir() / "steps", std::to_string(step));
    maybe_fault(trial, step);
    while (config.get<std::int64_t>("wait_at", 0) == step && !fs::exists("go")) sleep_s(0.005);
    sleep_s(config.get<double>("step_s", 0));
    position += draw() % 100;
    tune::Metrics metrics{{"position", position},
                          {"t", step * config.get<std::int64_t>("t_per_step", 1)},
                          {"pid", ::getpid()}};
    const double score = config.get<double>("x", 0) + (static_cast<double>(position) / 1000);
    if (step % config.get<std::int64_t>("score_every", 1) == 0) {
      metrics.set("score", curve.empty() ? Json(score) : curve.at(step - 1));
    }
    trial.report(metrics);
  }
}

// Reports what it finds around it, and leaves a mess for the next trial.
void look_around(Trial& trial) {
  static int loads = 0;
  const int data = trial.cached("data", [] {
    ++loads;
    return draw();
  });
  std::cout << "out " << trial.id() << ' ' << 0.125 << '\n' << std::setprecision(1);
  std::cerr << "err " << trial.id() << '\n';
  std::cout << std::string(trial.config().get<std::size_t>("chatter", 0), 'x');
  std::printf("no newline %s", std::to_string(trial.id()).c_str());
  const std::string input = fs::exists("input.txt") ? tune::read_file("input.txt") : "";
  tune::write_file(trial.dir() / "mine.txt", fmt::format("{} {}", input, trial.id()));
  fs::current_path("/");

  const auto began = std::chrono::steady_clock::now().time_since_epoch().count();
  sleep_s(trial.config().get<double>("step_s", 0));
  trial.report(
      {{"score", 0},
       {"pid", ::getpid()},
       {"seed", trial.seed()},
       {"rand", draw()},
       {"data", data},
       {"loads", loads},
       {"device", trial.device()},
       {"gpus", variable("CUDA_VISIBLE_DEVICES")},
       {"threads", {{"omp", variable("OMP_NUM_THREADS")}, {"mkl", variable("MKL_NUM_THREADS")}}},
       {"began", began},
       {"ended", std::chrono::steady_clock::now().time_since_epoch().count()}});
}

// Reports once "peers" trials are running at the same time.
void meet(Trial& trial) {
  append("arrivals", "");
  while (fs::file_size("arrivals") < trial.config().get<std::size_t>("peers")) sleep_s(0.005);
  look_around(trial);
}

// A greedy trial runs out of memory while another is on its device. The others stay until it has
// done so once.
void need_whole_device(Trial& trial) {
  const fs::path device = "on_" + variable("CUDA_VISIBLE_DEVICES").get<std::string>();
  fs::create_directories(device / std::to_string(trial.id()));
  const auto is_shared = [&] { return std::distance(fs::directory_iterator(device), {}) > 1; };
  const bool is_greedy = trial.config().get<bool>("greedy");
  while (!fs::exists("ran_out") && !(is_greedy && is_shared())) sleep_s(0.005);
  const bool runs_out = is_greedy && is_shared();
  fs::remove(device / std::to_string(trial.id()));
  if (runs_out) {
    append("ran_out", "");
    throw std::runtime_error("CUDA out of memory. Tried to allocate 9 GiB");
  }
  trial.report({{"score", 0}, {"pid", ::getpid()}});
}

void leak(Trial& trial) {
  static std::vector<std::string> hoard;
  if (DeviceRuntime::held > 1 << 30) throw std::runtime_error("CUDA out of memory");
  const auto megabytes = [&](const char* name) {
    return trial.config().get<std::size_t>(name, 0) << 20U;
  };
  hoard.emplace_back(megabytes("host_mb"), 'x');
  DeviceRuntime::held += static_cast<std::int64_t>(megabytes("device_mb"));
  trial.cached(std::to_string(trial.id()),
               [&] { return std::string(megabytes("cached_mb"), 'x'); });
  trial.report({{"score", 0}, {"pid", ::getpid()}});
}

void misbehave(Trial& trial) {
  const auto how = trial.config().get<std::string>("how");
  const auto nothing = [](const fs::path& /*dir*/) {};
  if (how == "huge_result") trial.report({{"score", 0}, {"blob", std::string(1U << 20U, 'x')}});
  if (how == "drop_guard") std::ignore = trial.track("state", nothing, nothing);
  if (how == "wrong_type") std::ignore = trial.config().get<int>("how");
  if (how == "leave_descendants") start_descendants("descendants");
  while (true) {
    try {
      trial.report({{"score", 0}, {"pid", ::getpid()}});
    } catch (const std::exception&) {
      if (how != "catch_std") throw;
    } catch (...) {
      if (how != "swallow_stop") throw;
    }
    if (how == "track_late") std::ignore = trial.track("state", nothing, nothing);
  }
}

void report_config(Trial& trial) {
  tune::Metrics metrics(trial.config().json());
  metrics.set("score", trial.id());
  const auto write = [](const fs::path& dir) { tune::write_file(dir / "file", "x"); };
  const auto tracked = trial.track("../../escape", write, write);
  trial.report(metrics);
}

class Counter : public tune::Trainable {
 public:
  void setup(const tune::Config& config) override {
    ++objects;
    DeviceRuntime::held = config.get<std::int64_t>("device_bytes", 0);
  }
  tune::Metrics step() override {
    maybe_fault(trial(), count_ + 1);
    ++count_;
    return {{"score", count_},
            {"objects", objects},
            {"pid", ::getpid()},
            {"rand", draw()},
            {"done", count_ == trial().config().get<int>("done_at", 0)}};
  }
  void cleanup() override { append("cleanups", std::to_string(trial().id())); }

 protected:
  void set_count(int count) { count_ = count; }
  [[nodiscard]] int count() const { return count_; }

 private:
  static inline int objects = 0;
  int count_ = 0;
};

class FullCounter final : public Counter {
 public:
  bool reset_config(const tune::Config& config) override {
    if (config.get<bool>("accept")) {
      set_count(0);
      return true;
    }
    std::ignore = draw();
    return false;
  }
  void save_checkpoint(const fs::path& dir) override {
    tune::write_file(dir / "count", std::to_string(count()));
  }
  void load_checkpoint(const fs::path& dir) override {
    set_count(std::stoi(tune::read_file(dir / "count")));
  }
};

}  // namespace

int main(int argc, char** argv) {
  tune::worker::add_runtime(std::make_unique<DeviceRuntime>());
  return tune::serve(argc, argv,
                     {{"walk", walk},
                      {"look_around", look_around},
                      {"meet", meet},
                      {"need_whole_device", need_whole_device},
                      {"leak", leak},
                      {"misbehave", misbehave},
                      {"report_config", report_config},
                      {"counter", tune::trainable<Counter>()},
                      {"full_counter", tune::trainable<FullCounter>()}});
}
