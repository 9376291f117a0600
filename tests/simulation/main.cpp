// Runs the real controller, pool, schedulers and store over simulated workers, disk and time.
// Usage: simulate FIRST_SEED COUNT

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "tests/simulation/simulated_driver.hpp"
#include "tests/simulation/simulated_workers.hpp"
#include "tests/simulation/taking_turns.hpp"
#include "tests/simulation/waiting_searcher.hpp"
#include "tune/config/experiment_reader.hpp"
#include "tune/controller/wired_controller.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/rerun/finalists.hpp"
#include "tune/schedulers.hpp"
#include "tune/searchers.hpp"
#include "tune/views/front.hpp"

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
  lower_budget,
  lower_stop,
  lost_node,
  stop_all,
  failed_driver,
  count
};

// Notices failures that change what the scheduler or searcher sees: a trial's second in one run,
// after which others may go first, and one after a limit, which loses the trial's summary.
struct FailureWatch final : Observer {
  void on_attempt_failed(const AttemptFailed& fact, const ExperimentState& state) override {
    const bool is_charged =
        fact.decision == RetryDecision::retry || fact.decision == RetryDecision::give_up;
    require(!is_counting || !is_charged || faultless == nullptr ||
                faultless->is_fatal(state.trial(fact.trial).config.get<double>("x")),
            "no trial pays for a failure but its own");
    if (state.trial(fact.trial).iteration() == last_point) has_lasting_effect = true;
    if (is_counting && !trials.insert(fact.trial).second) has_lasting_effect = true;
  }

  void on_trial_paused(const TrialPaused& fact, const ExperimentState& state) override {
    if (state.trial(fact.trial).iteration() == last_point) has_lasting_effect = true;
  }

  void on_trial_ended(const TrialEnded& fact, const ExperimentState& /*state*/) override {
    if (fact.error) has_lasting_effect = true;
  }

  // Set where no worker goes wrong by chance.
  const Scenario* faultless = nullptr;
  // A function that is cut off there has not returned, so its scheduler may hold it.
  std::optional<std::int64_t> last_point;
  bool is_counting = false;
  std::set<TrialId> trials;
  bool has_lasting_effect = false;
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
    if (scenario_->config.contains("confirm")) return standings();
    std::vector<Json> ends;
    for (const TrialState& trial : auditor_->state().trials()) {
      const Result* last = trial.progress.last.get();
      ends.push_back(
          {trial.iteration(), trial.config.json(), last != nullptr ? last->metrics : Json()});
    }
    if (!experiment_.problem.objective.has_several()) return ends;
    for (const auto& [trial, result] : pareto_front(auditor_->state()))
      ends.push_back({trial->id.value, result->iteration});
    return ends;
  }

  // A trial that failed for good, a retry that let others go first, or a `stop` that was lower for
  // a time, changes what the scheduler or the searcher sees of the others.
  [[nodiscard]] bool is_comparable() const { return is_comparable_; }

  bool has_saved_its_best() {
    const std::vector<Moment> front =
        experiment_.problem.objective.has_several() && !experiment_.checkpoint.keep_best
            ? pareto_front(auditor_->state())
            : std::vector<Moment>();
    const auto best = auditor_->state().best();
    return (!best || is_saved(*best)) &&
           std::ranges::all_of(front, [this](const Moment& each) { return is_saved(each); });
  }

  [[nodiscard]] bool is_saved(const Moment& best) const {
    if (scenario_->brings_every > 0 && (best.result->lacks_checkpoint || scenario_->has_summary))
      return true;
    // Before the first summary, nothing shows that a result in second place may yet win.
    if (scenario_->has_summary && best.result->iteration != best.trial->summary_returned_at)
      return true;
    return best.checkpoint() != nullptr || experiment_.checkpoint.keep_best == 0;
  }

  std::string journal() { return disk_.read_all(dir_.journal()); }

 private:
  // Which runs of a dropped finalist were begun depends on timing, but the outcome must not.
  std::vector<Json> standings() {
    const Race race = Finalists::from_json(scenario_->config["confirm"]).race_in(auditor_->state());
    require(race.is_complete, "a confirmation runs all that it needs");
    std::vector<Json> all{race.is_decided()};
    for (const Standing& each : race.standings)
      all.emplace_back(to_text({each.finalist, each.scores.size(), each.mean.value_or(NAN)}));
    return all;
  }

  Experiment experiment_under(Mishap mishap) {
    Json config = scenario_->config;
    if (mishap == Mishap::time_budget) {
      config["time_budget_s"] = auditor_->state().elapsed_s() + 0.01 + random_.uniform();
      is_comparable_ = is_comparable_ && !scenario_->is_auto;
    } else if (mishap == Mishap::lower_budget) {
      config["iteration_budget"] =
          std::min(1 + static_cast<std::int64_t>(random_.below(20)), experiment_.iteration_budget);
      is_comparable_ = is_comparable_ && !scenario_->is_auto;
    } else if (mishap == Mishap::lower_stop) {
      config["stop"] = {{"training_iteration", 2}};
      is_comparable_ = is_comparable_ && scenario_->is_order_free();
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
    FailureWatch failures;
    if (scenario_->has_summary && scenario_->decides_on_checkpoints &&
        (!scenario_->config["search"].is_string() || scenario_->config["search"] == "in_pairs"))
      failures.last_point = scenario_->steps;
    if (fault_rate == 0) failures.faultless = scenario_;
    try {
      if (const auto outcome =
              drive(experiment, loop, workers, failures, mishap, moment, retry_errored))
        check_outcome(*outcome, experiment, mishap, fault_rate);
    } catch (const Death&) {
      require(mishap != Mishap::none, "nothing dies unbidden");
    } catch (const SystemError& error) {
      require(mishap == Mishap::full_disk, error.what());
    }
    disk_.mend();
    auditor_->after_run(loop.now(),
                        mishap == Mishap::power_cut || mishap == Mishap::power_cut_in_write);
    const std::int64_t errors = auditor_->state().count(TrialStatus::error);
    require(fault_rate > 0 || scenario_->has_fatal_configs || errors <= errors_before,
            "no trial fails unless its worker does");
    is_comparable_ = is_comparable_ && errors == 0 &&
                     (scenario_->is_order_free() || !failures.has_lasting_effect);
  }

  void check_outcome(const Outcome& outcome, const Experiment& experiment, Mishap mishap,
                     double fault_rate) {
    const ExperimentState& state = auditor_->state();
    const bool have_all_ended = std::ranges::all_of(state.trials(), &TrialState::has_ended);
    const bool was_interrupted = mishap == Mishap::interrupt || mishap == Mishap::interrupt_twice;
    require(state.count(TrialStatus::running) == 0, "no trial is left running");
    switch (outcome.ending) {
      case Ending::completed:
        require(have_all_ended && (std::ssize(state.trials()) == experiment_.max_trials ||
                                   experiment.purpose == Purpose::confirm),
                "a run completes only when every trial has ended");
        break;
      case Ending::time_budget:
        require(mishap == Mishap::time_budget && have_all_ended, "a time budget ends every trial");
        break;
      case Ending::iteration_budget:
        require(have_all_ended && state.result_count() >= experiment.iteration_budget,
                "an iteration budget ends every trial, once it is spent");
        break;
      case Ending::stop_all:
        require(mishap == Mishap::stop_all && have_all_ended, "stop_all ends every trial");
        is_comparable_ = false;
        break;
      case Ending::interrupted:
        require(was_interrupted || mishap == Mishap::failed_driver,
                "a run is interrupted only by a signal or its driver");
        break;
      case Ending::failed:
        require(fault_rate > 0 || mishap == Mishap::lost_node, outcome.error.c_str());
    }
  }

  // Returns nothing if the controller is killed.
  std::optional<Outcome> drive(const Experiment& experiment, SimulatedLoop& loop,
                               SimulatedWorkers& workers, FailureWatch& failures, Mishap mishap,
                               std::int64_t moment, bool retry_errored) {
    std::optional<Outcome> outcome;
    SimulatedDriver driver(loop, Random(random_.bits()));
    WiredController wired(experiment, dir_, scenario_->nodes,
                          {.loop = loop, .launcher = workers, .disk = disk_, .driver = &driver},
                          {&failures},
                          {.warn = [](const std::string&) {},
                           .on_tick = [] {},
                           .on_done = [&](const Outcome& how) { outcome = how; }});
    TuneController& controller = wired.controller();
    failures.is_counting = true;
    const auto most_results =
        std::max(experiment.iteration_budget, auditor_->state().result_count());
    controller.start(retry_errored);
    const std::int64_t second_moment = moment + static_cast<std::int64_t>(random_.below(10));
    for (std::int64_t event = 1; !outcome; ++event) {
      require(loop.step() && loop.now() < 3000, "every run ends");
      auditor_->after_event(loop.now());
      workers.check_load();
      require(auditor_->state().result_count() <= most_results,
              "no run exceeds its iteration budget");
      if (outcome || event < moment) continue;
      if (mishap == Mishap::kill || mishap == Mishap::power_cut) break;
      if (event == moment && (mishap == Mishap::interrupt || mishap == Mishap::interrupt_twice))
        controller.interrupt();
      if (event == second_moment && mishap == Mishap::interrupt_twice) controller.interrupt();
      if (event == moment && mishap == Mishap::stop_all && experiment.driver.results)
        driver.stop_all();
      if (event == moment && mishap == Mishap::failed_driver && experiment.driver.results)
        driver.fail();
      if (event == moment && mishap == Mishap::lost_node) {
        const std::size_t node = random_.below(scenario_->nodes.size());
        controller.give_up_node(node);
        workers.lose_node(node);
      }
    }
    return outcome;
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
  registry.installation = "/simulated";
  add_searchers(registry);
  add_schedulers(registry);
  registry.searchers.add("in_pairs", [](Options& /*options*/, const Problem& /*problem*/) {
    return std::make_unique<WaitingSearcher>();
  });
  registry.schedulers.add("turns", [](Options& /*options*/, const Problem& /*problem*/) {
    return std::make_unique<TakingTurns>();
  });
  std::uint64_t compared = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    Scenario scenario(Random(seed).split("scenario"));
    if (seed % 8 == 7) scenario.turn_into_reruns(Random(seed).split("reruns"));
    if (seed % 3 == 2) scenario.add_tradeoffs(Random(seed).split("tradeoffs"));
    if (seed % 8 == 1)
      scenario.config["driver"] = {{"configs", true}, {"results", true}, {"events", true}};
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
