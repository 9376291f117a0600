// Usage: embedded_results TARGET, to run a search whose workers get that argument too.
//        embedded_results --open DIR, to print what tune::open gives.

#include <iostream>

#include "tune/engine.hpp"
#include "tune/schedulers.hpp"
#include "tune/searchers.hpp"

namespace {

using tune::Json;

Json as_json(const tune::SavedResult& result) {
  return {{"trial", result.trial},
          {"config", result.config.json()},
          {"metrics", result.metrics},
          {"training_iteration", result.training_iteration},
          {"checkpoint", result.checkpoint ? Json(*result.checkpoint) : Json()},
          {"schedule", result.schedule}};
}

void print_results(const char* dir) {
  const tune::Results results = tune::open(dir);
  Json all{{"best", as_json(results.best())}};
  for (const tune::SavedResult& each : results.top(2, tune::Scope::last))
    all["top"].push_back(as_json(each));
  for (const tune::TrialResult& trial : results.trials) {
    for (const tune::Result& result : trial.curve)
      all["results"].push_back({trial.id, result.iteration, result.metrics});
  }
  std::cout << all << '\n';
}

void search(int argc, char** argv) {
  tune::Registry registry;
  tune::add_searchers(registry);
  tune::add_schedulers(registry);
  registry.trainables["train"] = {tune::this_program(), {argv + 1, argv + argc}};
  const tune::Spec spec({{"trainable", "train"},
                         {"metric", "loss"},
                         {"mode", "min"},
                         {"param_space", {{"x", {{"grid_search", {1, 2, 3}}}}}}});
  tune::run(spec, registry);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 3) {
    print_results(argv[2]);
    return 0;
  }
  if (argc != 2) throw tune::Error("the target is missing");
  const double target = std::stod(argv[1]);
  const auto train = [target](tune::Trial& trial) {
    trial.report({{"loss", std::abs(trial.config().get<double>("x") - target)}});
  };
  if (tune::is_worker()) return tune::serve(argc, argv, {{"train", train}});
  search(argc, argv);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
