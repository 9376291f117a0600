// Runs the real controller, pool, schedulers and store over simulated workers, disk and time.
// Usage: simulate FIRST_SEED COUNT

#include <fmt/format.h>

#include <optional>

#include "tests/simulation/simulated_workers.hpp"
#include "tune/controller/wired_controller.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/schedulers.hpp"
#include "tune/searchers.hpp"

namespace tune::simulation {
namespace {

enum class Mishap : std::uint8_t {
  none,
  kill,
  kill_in_write,
  power_cut,
  power_cut_in_write,
  interrupt,
  interrupt_twice,
  full_disk,
  time_budget,
  lower_stop,
  count
};

// One experiment directory, and the runs on it.
class Life {
 public:
  Life(const Scenario& scenario, const Registry& registry, Random random)
      : scenario_(&scenario),
        registry_(&registry),
        random_(random),
        experiment_(read_experiment(Spec(scenario.config, "/"), registry)),
        disk_(Random(random_.bits())) {
    disk_.write(dir_.journal(), "");
    disk_.sync(dir_.root());
    disk_.sync("/");
    auditor_.emplace(disk_, dir_, experiment_);
  }

  void suffer() {
    for (std::uint64_t runs = random_.below(6); runs > 0; --runs) {
      run(static_cast<Mishap>(random_.below(static_cast<std::uint64_t>(Mishap::count))),
          scenario_->fault_rate, random_.below(4) == 0);
      if (random_.below(6) == 0) {
        auditor_->damage_a_checkpoint(random_);
        is_comparable_ = is_comparable_ && !scenario_->decides_on_checkpoints;
      }
    }
  }

  // Runs to the end, and returns how each trial ended.
  std::vector<Json> finish() {
    run(Mishap::none, 0, false);
    const std::size_t lines = auditor_->lines();
    run(Mishap::none, 0, false);
    require(auditor_->lines() == lines, "resuming a finished experiment changes nothing");
    auditor_->at_end();
    std::vector<Json> ends;
    for (const TrialState& trial : auditor_->state().trials()) {
      const Result* last = trial.progress.last.get();
      ends.push_back(
          {trial.iteration(), trial.config.json(), last != nullptr ? last->metrics : Json()});
    }
    return ends;
  }

  // A trial that failed for good, or a `stop` that was lower for a time, changes what the
  // scheduler or the searcher sees of the others.
  [[nodiscard]] bool is_comparable() const { return is_comparable_; }

  bool has_saved_its_best() {
    const auto best = auditor_->state().best();
    return !best || best->checkpoint() != nullptr || experiment_.checkpoint.keep_best == 0;
  }

  std::string journal() { return disk_.read_all(dir_.journal()); }

 private:
  Experiment experiment_under(Mishap mishap) {
    Json config = scenario_->config;
    if (mishap == Mishap::time_budget) {
      config["time_budget_s"] = auditor_->state().elapsed_s() + 0.01 + random_.uniform();
    } else if (mishap == Mishap::lower_stop) {
      config["stop"] = {{"training_iteration", 2}};
      is_comparable_ =
          is_comparable_ && config["scheduler"] == "fifo" && config["search"] == "random";
    }
    return read_experiment(Spec(config, "/"), *registry_);
  }

  void run(Mishap mishap, double fault_rate, bool retry_errored) {
    const Experiment experiment = experiment_under(mishap);
    SimulatedLoop loop(Random(random_.bits()));
    SimulatedWorkers workers({.scenario = *scenario_,
                              .experiment = experiment,
                              .loop = loop,
                              .disk = disk_,
                              .auditor = *auditor_,
                              .fault_rate = fault_rate},
                             Random(random_.bits()));
    const auto moment = static_cast<std::int64_t>(1 + random_.below(120));
    if (mishap == Mishap::kill_in_write || mishap == Mishap::power_cut_in_write) {
      disk_.die_in(moment);
    }
    if (mishap == Mishap::full_disk) disk_.fill_in(moment);
    const std::int64_t errors_before = auditor_->state().count(TrialStatus::error);
    try {
      drive(experiment, loop, workers, mishap, moment, retry_errored);
    } catch (const Death&) {
      require(mishap != Mishap::none, "nothing dies unbidden");
    } catch (const SystemError& error) {
      require(mishap == Mishap::full_disk, error.what());
    }
    disk_.mend();
    auditor_->after_run(loop.now(),
                        mishap == Mishap::power_cut || mishap == Mishap::power_cut_in_write);
    const std::int64_t errors = auditor_->state().count(TrialStatus::error);
    require(fault_rate > 0 || errors <= errors_before, "no trial fails unless its worker does");
    is_comparable_ = is_comparable_ && errors == 0;
  }

  void drive(const Experiment& experiment, SimulatedLoop& loop, SimulatedWorkers& workers,
             Mishap mishap, std::int64_t moment, bool retry_errored) {
    bool is_done = false;
    WiredController wired(experiment, dir_, {scenario_->machine},
                      {.loop = loop, .launcher = workers, .disk = disk_}, {},
                      {.warn = [](const std::string&) {},
                       .on_tick = [] {},
                       .on_done = [&](const Outcome&) { is_done = true; }});
    wired.controller().start(retry_errored);
    const std::int64_t second_moment = moment + static_cast<std::int64_t>(random_.below(10));
    for (std::int64_t event = 1; !is_done; ++event) {
      require(loop.step() && loop.now() < 300, "every run ends");
      auditor_->after_event(loop.now());
      workers.check_load();
      if (is_done || event < moment) continue;
      if (mishap == Mishap::kill || mishap == Mishap::power_cut) return;
      if (event == moment && (mishap == Mishap::interrupt || mishap == Mishap::interrupt_twice)) {
        wired.controller().interrupt();
      }
      if (event == second_moment && mishap == Mishap::interrupt_twice) {
        wired.controller().interrupt();
      }
    }
  }

  const Scenario* scenario_;
  const Registry* registry_;
  Random random_;
  Experiment experiment_;
  ExperimentDir dir_{"/simulated-experiment"};
  SimulatedDisk disk_;
  std::optional<Auditor> auditor_;
  bool is_comparable_ = true;
};

// Returns whether the outcome could be compared with an undisturbed run's.
bool simulate(Life& disturbed, const Scenario& scenario, const Registry& registry, Random random) {
  disturbed.suffer();
  const auto ends = disturbed.finish();
  if (!scenario.is_deterministic || !disturbed.is_comparable()) return false;
  Life undisturbed(scenario, registry, random.split("undisturbed"));
  require(ends == undisturbed.finish(), "a disturbed run ends as an undisturbed one does");
  require(!scenario.tracks || undisturbed.has_saved_its_best(), "the best is saved");
  return true;
}

int simulate_seeds(std::uint64_t first, std::uint64_t count) {
  Registry registry;
  add_searchers(registry);
  add_schedulers(registry);
  std::uint64_t compared = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const Scenario scenario(Random(seed).split("scenario"));
    Life life(scenario, registry, Random(seed).split("disturbed"));
    std::string broken;
    try {
      compared += simulate(life, scenario, registry, Random(seed)) ? 1 : 0;
      continue;
    } catch (const Violation& violation) {
      broken = violation.what;
    } catch (const std::exception& error) {
      broken = fmt::format("nothing throws ({})", error.what());
    }
    fmt::print("{}", life.journal());
    fmt::print(
        "seed {0} breaks the promise: {1}\n  config: {2}\n  repeat it with: simulate {0} 1\n", seed,
        broken, to_text(scenario.config));
    return 1;
  }
  fmt::print("{} seeds ran clean; {} of them were compared with an undisturbed run\n", count,
             compared);
  return 0;
}

}  // namespace
}  // namespace tune::simulation

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: simulate FIRST_SEED COUNT");
  return tune::simulation::simulate_seeds(std::stoull(argv[1]), std::stoull(argv[2]));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
