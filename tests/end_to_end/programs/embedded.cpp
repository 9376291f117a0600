// A whole experiment from C++, with a searcher, a scheduler and a trainable of the user's own.

#include <iostream>

#include "schedulers/schedulers.hpp"
#include "search/searchers.hpp"
#include "tune/engine.hpp"

namespace {

void train(tune::Trial& trial) {
  const auto x = trial.config().get<double>("x");
  while (true) trial.report({{"loss", (x - 3) * (x - 3)}});
}

class StopAt final : public tune::Scheduler {
 public:
  explicit StopAt(tune::Options& options) : last_(options.integer("last", tune::at_least(1), 10)) {}

  tune::Decision decide(const tune::TrialState& trial,
                        const tune::ExperimentState& /*state*/) override {
    if (trial.iteration() >= last_) return tune::Stop{};
    return tune::Continue{};
  }

 private:
  std::int64_t last_;
};

// Steps x up by one, a trial at a time, for as long as that helps.
class Climb final : public tune::Searcher {
 public:
  void on_trial_ended(const tune::TrialEnded& /*fact*/,
                      const tune::ExperimentState& /*state*/) override {
    ++ended_;
  }

  tune::Suggestion suggest(tune::TrialId trial, const tune::ExperimentState& state) override {
    if (ended_ < trial.value) return tune::Wait{};
    const auto best = state.best();
    if (best && best->trial->id.value + 1 < trial.value) return tune::Exhausted{};
    return tune::Config(tune::Json{{"x", trial.value}});
  }

 private:
  std::int64_t ended_ = 0;
};

int run_experiment() {
  tune::Registry registry;
  tune::add_searchers(registry);
  tune::add_schedulers(registry);
  registry.trainables["train"] = tune::this_program();
  registry.schedulers.add("stop_at", [](tune::Options& options, const tune::Problem&) {
    return std::make_unique<StopAt>(options);
  });
  registry.searchers.add(
      "climb", [](tune::Options&, const tune::Problem&) { return std::make_unique<Climb>(); });

  const tune::Spec spec({{"trainable", "train"},
                         {"metric", "loss"},
                         {"mode", "min"},
                         {"num_samples", 100},
                         {"search", "climb"},
                         {"scheduler", {{"type", "stop_at"}, {"last", 2}}}});
  const tune::Results results = tune::run(spec, registry);
  const auto best = results.state.best();
  if (!best) return 1;
  std::cout << results.state.trials().size() << " trials; best x "
            << best->trial->config.get<int>("x") << '\n';
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  if (tune::is_worker()) return tune::serve(argc, argv, {{"train", train}});
  try {
    return run_experiment();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
