// The ways in which people write a loop, and what they do around it: twins of loop_worker.py.

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "tune/core/descriptor.hpp"
#include "tune/worker.hpp"

namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using tune::Trial;

constexpr int steps = 8;

int draw() { return std::rand(); }  // NOLINT(misc-predictable-rand): it is to be predictable

struct Walk {
  int position = 0;
  int stride = 1;

  void save(const fs::path& dir) const { std::ofstream(dir / "walk") << position << ' ' << stride; }
  void load(const fs::path& dir) { std::ifstream(dir / "walk") >> position >> stride; }

  tune::Metrics step(const Trial& trial, std::uint64_t split) {
    const int drawn = draw();
    position += stride * (drawn % 100);
    return {{"score", position * trial.config().get<double>("x", 1)},
            {"split", split},
            {"draw", drawn}};
  }
};

void split_before_track(Trial& trial) {
  Walk walk;
  const int split = draw();
  const auto tracked = trial.track("walk", walk);
  while (trial.iteration() < steps) trial.report(walk.step(trial, split));
}

void split_after_track(Trial& trial) {
  Walk walk;
  const auto tracked = trial.track("walk", walk);
  const int split = draw();
  while (trial.iteration() < steps) trial.report(walk.step(trial, split));
}

void reads_once(Trial& trial) {
  Walk walk;
  const auto tracked = trial.track("walk", walk);
  const int split = draw();
  for (auto epoch = trial.iteration(); epoch < steps; ++epoch)
    trial.report(walk.step(trial, split));
}

void never_reads(Trial& trial) {
  Walk walk;
  const int split = draw();
  const auto tracked = trial.track("walk", walk);
  while (true) trial.report(walk.step(trial, split));
}

void reads_after_its_draws(Trial& trial) {
  Walk walk;
  const int split = draw();
  const auto tracked = trial.track("walk", walk);
  while (true) {
    tune::Metrics metrics = walk.step(trial, split);
    metrics.set("epoch", trial.iteration());
    trial.report(metrics);
  }
}

void split_between_tracks(Trial& trial) {
  Walk walk;
  const auto first = trial.track("first", Walk());
  const int split = draw();
  const auto tracked = trial.track("walk", walk);
  while (trial.iteration() < steps) trial.report(walk.step(trial, split));
}

void split_by_the_seed(Trial& trial) {
  Walk walk;
  const auto tracked = trial.track("walk", walk);
  while (trial.iteration() < steps) trial.report(walk.step(trial, trial.seed()));
}

class Stepper final : public tune::Trainable {
 public:
  void setup(const tune::Config& /*config*/) override { split_ = draw(); }
  tune::Metrics step() override { return walk_.step(trial(), split_); }
  void save_checkpoint(const fs::path& dir) override { walk_.save(dir); }
  void load_checkpoint(const fs::path& dir) override { walk_.load(dir); }

 private:
  Walk walk_;
  int split_ = 0;
};

void split_by_the_id(Trial& trial) {
  Walk walk;
  std::srand(static_cast<unsigned>(trial.id() + 2));
  const int split = draw();
  const auto tracked = trial.track("walk", walk);
  while (trial.iteration() < steps) trial.report(walk.step(trial, split));
}

void changes_after_report(Trial& trial) {
  Walk walk;
  const auto tracked = trial.track("walk", walk);
  while (trial.iteration() < steps) {
    trial.report(walk.step(trial, 0));
    ++walk.stride;
  }
}

// Trains for "steps", saves its model, and returns its "summary".
tune::Metrics finishes(Trial& trial) {
  const tune::Config& config = trial.config();
  Walk walk;
  const auto tracked = trial.track("walk", walk);
  while (trial.iteration() < config.get<int>("steps", 4)) {
    std::ofstream(trial.dir() / "steps", std::ios::app) << trial.iteration() + 1 << '\n';
    trial.report(walk.step(trial, 0));
  }
  tune::write_file(trial.dir() / "finishing", "");
  while (config.get<bool>("waits", false) && !fs::exists("go")) std::this_thread::sleep_for(5ms);
  if (config.get<bool>("fails", false)) throw std::runtime_error("no room for the model");
  tune::write_file(trial.dir() / "model", std::to_string(walk.position));
  walk.position = config.get<int>("rewinds_to", walk.position);
  return tune::Metrics(config.get<tune::Json>("summary", {{"test", 1}}));
}

void loads_slowly(Trial& trial) {
  trial.cached("data", [] {
    std::this_thread::sleep_for(1s);
    return 0;
  });
  trial.report({{"score", 1}});
}

// It overwrites one file with each checkpoint, and splits its data after it has read the first.
void brings(Trial& trial) {
  Walk walk;
  const bool as_file = trial.config().get<bool>("as_file", false);
  if (const auto checkpoint = trial.checkpoint())
    walk.load(as_file ? checkpoint->parent_path() : *checkpoint);
  const int split = draw();
  const fs::path folder = trial.dir() / trial.config().get<std::string>("folder", "own");
  fs::create_directories(folder);
  while (trial.iteration() < steps) {
    const tune::Metrics metrics = walk.step(trial, split);
    if ((trial.iteration() + 1) % trial.config().get<int>("every", 1) != 0 || trial.rank() > 0) {
      trial.report(metrics);
      continue;
    }
    walk.save(folder);
    trial.report(metrics, as_file ? folder / "walk" : folder);
    std::ofstream(folder / "walk") << "spoilt";
    if (trial.config().contains("folder")) std::this_thread::sleep_for(1s);
  }
}

}  // namespace

int main(int argc, char** argv) {
  return tune::serve(argc, argv,
                     {{"split_before_track", split_before_track},
                      {"split_after_track", split_after_track},
                      {"reads_once", reads_once},
                      {"never_reads", never_reads},
                      {"reads_after_its_draws", reads_after_its_draws},
                      {"split_between_tracks", split_between_tracks},
                      {"split_by_the_seed", split_by_the_seed},
                      {"stepper", tune::trainable<Stepper>()},
                      {"split_by_the_id", split_by_the_id},
                      {"changes_after_report", changes_after_report},
                      {"brings", brings},
                      {"finishes", finishes},
                      {"loads_slowly", loads_slowly}});
}
