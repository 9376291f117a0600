#include <utility>

#include "tests/experiments.hpp"
#include "tests/fixtures.hpp"
#include "tune/config/changes.hpp"
#include "tune/core/json_text.hpp"

using namespace tune;
using doctest::Contains;
using test::experiment_with;

TEST_CASE("a bad config is refused with the place, the cause and the nearest word") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("scheduler": {"type": "asha", "grace_perod": 1})",
       R"(test.json: scheduler.grace_perod: unknown key. Did you mean "grace_period"?)"},
      {R"("num_sample": 3)", R"(num_sample: unknown key. Did you mean "num_samples"?)"},
      {R"("metric": null, "metrc": "loss")", R"(metrc: unknown key. Did you mean "metric"?)"},
      {R"("search_alg": "random")", R"(Did you mean "search"?)"},
      {R"("mode": null)", "mode: missing"},
      {R"("mode": "maxx")", R"(Did you mean "max"?)"},
      {R"("trainable": "nop")", R"(Did you mean "noop"?)"},
      {R"("trainable": {"command": "./a"})", "trainable.command: expected a list of strings"},
      {R"("scheduler": {"type": "ahsa"})",
       R"(scheduler.type: unknown type "ahsa". Did you mean "asha"?)"},
      {R"("scheduler": {"max_t": 3})", "scheduler.max_t: unknown key"},
      {R"("scheduler": {"type": "asha", "reduction_factor": 1})", "expected more than 1, not 1"},
      {R"("scheduler": {"type": "asha", "max_t": 3, "grace_period": 4})", "4 is more than max_t"},
      {R"("num_samples": 2.5)", "num_samples: expected a whole number, not 2.5"},
      {R"("num_samples": "3")", R"(expected a whole number, not "3")"},
      {R"("num_samples": 0)", "expected at least 1"},
      {R"("reuse_actors": 1)", "expected true or false"},
      {R"("stop": {"training_iterations": 3})", R"(Did you mean "training_iteration"?)"},
      {R"("stop": {"loss": {"bellow": 3}})",
       R"(stop.loss.bellow: unknown key. Did you mean "below"?)"},
      {R"("mode": "min", "stop": {"score": 0.1})", R"(Write {"below": 0.1})"},
      {R"("stop": {"val_loss": 0.1})", R"(Write {"below": 0.1})"},
      {R"("scheduler": {"type": "pb2", "hyperparam_bounds": {"n": [1e3, 6e4]}})", "randint"},
      {R"("scope": "lats")", R"(Did you mean "last"?)"},
      {R"("scheduler": {"type": "asha", "brackets": 2})", "one bracket"},
      {R"("param_space": {"rate": 1}, "scheduler": {"type": "pbt", "hyperparam_mutations": {"rte": [1, 2]}})",
       R"(Did you mean "rate"?)"},
      {R"("param_space": {"b": [1, 2]}, "scheduler": {"type": "pbt", "hyperparam_mutations": {"b/2": [1, 2]}})",
       "no such item"},
      {R"("scheduler": {"type": "pb2", "hyperparam_bounds": {"n": [16, 256]}})",
       R"({"randint": [16, 257]})"},
      {R"("param_space": {"n": 4000}, "scheduler": {"type": "pb2", "hyperparam_bounds": {"n": [1e3, 6e4]}})",
       "randint"},
      {R"("param_space": {"a": {"sample_from": "f"}})",
       "param_space.a: JSON cannot hold a sample_from"},
      {R"("param_space": {"a": [{"min": 0, "max": 1}]})",
       "param_space.a[0]: this is a range of a W&B sweep"},
      {R"("param_space": {"a": {"choice": [{"b": {"values": [1, 2]}}]}})",
       "a.choice[0].b: this is a range"},
      {R"("param_space": {"a": {"_type": "uniform", "_value": [0, 1]}})", "NNI"},
      {R"x("param_space": {"a": "tune.uniform(0, 1)"})x", "no Python calls"},
      {R"("param_space": {"a": 1267650600228229401496703217721})",
       "param_space.a: this integer does not fit"},
      {R"("param_space": {"a": {"qrandn": [0, 1, 0]}})", "a step above 0"},
      {R"("checkpoint": {"freqency": 1})", R"(Did you mean "frequency"?)"},
      {R"("resources_per_trial": {"gpu": 1.5})", "a fraction of one device, or a whole number"},
      {R"("resources_per_trial": {"gpu": 1, "gpu_memory_gb": 4})", "not both"},
      {R"("resources_per_trial": {"cpu": 0})", "Set max_concurrent_trials"},
      {R"("param_space": [])", "param_space: expected an object"},
      {R"("param_space": {"a": {"b": {"logunifrom": [1, 2]}}})",
       R"(param_space.a.b.logunifrom: unknown domain. Did you mean "loguniform"?)"},
      {R"("param_space": {"a": {"choices": [1]}})", R"(Did you mean "choice"?)"},
      {R"("param_space": {"a": {"grid": [1]}})", R"(Did you mean "grid_search"?)"},
      {R"("param_space": {"a": {"choice": [{"b": {"Uniform": [0, 1]}}]}})",
       "a.choice[0].b.Uniform"},
      {R"("param_space": {"a": {"uniform": [0, 1], "q": 2}})", "the only key"},
      {R"("param_space": {"a": {"uniform": 3}})", "expected the numbers [low, high], not 3"},
      {R"("param_space": {"a": {"uniform": [2, 1]}})", "the range [2,1] is empty"},
      {R"("param_space": {"a": {"randint": [3, 3]}})", "is empty"},
      {R"("param_space": {"a": {"randint": [0, 2.5]}})", "whole numbers"},
      {R"("param_space": {"a": {"qrandint": [4, 5, 3]}})", "no multiple of the step"},
      {R"("param_space": {"a": {"quniform": [0, 1, 0]}})", "a step above 0"},
      {R"("param_space": {"a": {"loguniform": [0, 1]}})", "bounds above 0"},
      {R"("param_space": {"a": {"choice": []}})", "at least one value"},
      {R"("param_space": {"rate": {"uniform": [0, 1]}}, "search": {"points_to_evaluate": [{"rat": 1}]})",
       R"(search.points_to_evaluate[0]: "rat" is not in param_space. Did you mean "rate"?)"},
      {R"("param_space": {"a": {"uniform": [0, 1]}}, "search": {"points_to_evaluate": [{"a": 2}]})",
       R"(2 is not a value that param_space allows for "a")"}};
  for (const auto& each : cases) {
    CHECK(test::error_of([&] { experiment_with(each.first); }) == Contains(each.second.c_str()));
  }
}

TEST_CASE("spellings that mean the same give the same experiment") {
  const Json plain = experiment_with(R"("scheduler": {"type": "asha"}, "num_samples": 3)").resolved;
  for (const std::string scheduler :
       {R"("ASHA")", R"({"type": "ASHAScheduler"})",
        R"({"type": "AsyncHyperBandScheduler", "grace_period": 1e0})"}) {
    const Experiment other =
        experiment_with(R"("mode": "MAX", "num_samples": 3.0, "scheduler": )" + scheduler);
    CHECK(to_text(other.resolved) == to_text(plain));
  }
}

TEST_CASE("defaults hold key by key") {
  const Experiment experiment =
      experiment_with(R"("resources_per_trial": {"gpu": 0.25}, "checkpoint": {"frequency": 5})");
  CHECK(experiment.resources == Resources{.cpu = whole_share, .gpu = whole_share / 4});
  CHECK(experiment.checkpoint.at_end);
  CHECK(experiment.reuse_actors);
  CHECK(experiment.max_trials == 1);
  CHECK(experiment.name == "test");
}

TEST_CASE("stop is reached at its bound, from either side, and never by NaN") {
  const Experiment experiment = experiment_with(R"("stop": {"a/b": 5, "loss": {"below": 0.1}})");
  const auto meets = [&](const char* metrics) {
    return experiment
        .end_reason({.progress = {.last = std::make_shared<Result>(
                                      Result{.metrics = parse_json(metrics)})}})
        .has_value();
  };
  CHECK(meets(R"({"a": {"b": 5}})"));
  CHECK(meets(R"({"loss": 0.1})"));
  CHECK_FALSE(meets(R"({"a": {"b": 4.9}, "loss": 0.11})"));
  CHECK_FALSE(meets(R"({"a": {"b": "NaN"}, "loss": "NaN"})"));
}

TEST_CASE("a change is breaking only if old results would lose their meaning") {
  const Changes changes = compare_configs(
      experiment_with(R"("scheduler": "asha")").resolved,
      experiment_with(R"("scheduler": {"type": "asha", "max_t": 9}, "time_budget_s": 5)").resolved);
  CHECK(changes.harmless == std::vector<std::string>{"time_budget_s: not set -> 5"});
  CHECK(changes.breaking ==
        std::vector<std::string>{
            "scheduler.max_t: not set -> 9 (the trials were stopped by the old rules)"});
}

TEST_CASE("1 for 1.0 is another experiment as a value, but not as a bound") {
  const auto breaks = [](const std::string& before, const std::string& after) {
    return !compare_configs(experiment_with(R"("param_space": {"a": )" + before + '}').resolved,
                            experiment_with(R"("param_space": {"a": )" + after + '}').resolved)
                .breaking.empty();
  };
  CHECK(breaks("1", "1.0"));
  CHECK(breaks(R"({"choice": [1, 2]})", R"({"choice": [1.0, 2]})"));
  CHECK_FALSE(breaks(R"({"uniform": [0, 1]})", R"({"uniform": [0.0, 1.0]})"));
  CHECK_FALSE(breaks(R"([{"uniform": [0, 1]}])", R"([{"uniform": [0.0, 1.0]}])"));
}

TEST_CASE("a later entry in a catalogue takes the place of an earlier one, however it is spelt") {
  Registry registry;
  add_schedulers(registry);
  registry.schedulers.add("median_stopping",
                          [](Options&, const Problem&) { return std::make_unique<Scheduler>(); });
  const Json config{{"type", "MedianStopping"}};
  Options options(config, "scheduler");
  CHECK_FALSE(registry.schedulers.make(options, "", {})->traits().stops_early);
}
