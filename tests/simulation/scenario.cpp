#include "tests/simulation/scenario.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "tune/rerun/finalists.hpp"

namespace tune::simulation {
namespace {

Json draw_one(Random& random, const std::vector<Json>& values) {
  return values[random.below(values.size())];
}

// One of each kind that can run a trainable which `tracks` its state, or does not.
std::vector<Json> draw_schedulers(Random& random, bool tracks) {
  std::vector<Json> schedulers{"fifo",
                               {{"type", "asha"}, {"max_t", 6}, {"reduction_factor", 2}},
                               {{"type", "asha"}, {"time_attr", "t"}, {"reduction_factor", 2}},
                               {{"type", "median"}, {"min_samples_required", 1}},
                               {{"type", "auto"}, {"max_t", draw_one(random, {6, nullptr})}}};
  if (tracks) {
    schedulers.push_back(
        {{"type", "asha"}, {"max_t", 6}, {"reduction_factor", 2}, {"promotion", true}});
    schedulers.push_back(
        {{"type", "asha"}, {"time_attr", "t"}, {"reduction_factor", 2}, {"promotion", true}});
    for (const auto& [type, key] :
         {std::pair("pbt", "hyperparam_mutations"), std::pair("pb2", "hyperparam_bounds")}) {
      schedulers.push_back({{"type", type},
                            {key, {{"x", {{"uniform", {0, 1}}}}}},
                            {"perturbation_interval", 1 + random.below(3)},
                            {"quantile_fraction", draw_one(random, {0.25, 0.5})},
                            {"burn_in_period", draw_one(random, {0, 0, 3})},
                            {"synch", random.below(2) == 0}});
    }
  }
  return schedulers;
}

bool is_of_type(const Json& algorithm, const char* type) {
  return algorithm.is_object() && algorithm["type"] == type;
}

// As asynchronous PBT leaves it: a clone may be ahead of its donor, or behind.
Rerun draw_rerun(Random& random, const Scenario& scenario, TrialId original) {
  const auto below = [&](std::int64_t bound) {
    return static_cast<std::int64_t>(random.below(static_cast<std::uint64_t>(bound)));
  };
  Rerun rerun;
  for (std::int64_t parts = scenario.tracks ? 1 + below(3) : 1; parts > 0; --parts) {
    const std::int64_t from = rerun.schedule.empty() ? 0 : 1 + below(scenario.steps - 1);
    rerun.schedule.push_back({.trial = parts == 1 ? original : TrialId{below(9)},
                              .config = Config(Json{{"x", random.uniform()}, {"shape", below(2)}}),
                              .from = from,
                              .to = from + 1 + below(scenario.steps - from)});
  }
  rerun.is_to_end = scenario.has_summary && below(2) == 0;
  if (below(3) > 0) rerun.limit = rerun.length();
  return rerun;
}

}  // namespace

void Scenario::turn_into_reruns(Random random) {
  config.update({{"scheduler", "fifo"}, {"search", "random"}, {"scope", "last"}});
  config.erase("iteration_budget");
  is_auto = false;
  is_deterministic = true;
  // Where results lack checkpoints, a part may end late, and so depends on which were saved.
  decides_on_checkpoints = brings_every > 0;
  if (random.below(3) == 0) {
    config["rerun"] = draw_rerun(random, *this, TrialId{4}).json();
    return;
  }
  Finalists finalists{.seeds = 1 + static_cast<std::int64_t>(random.below(4)), .first_id = 3};
  for (auto count = static_cast<std::int64_t>(random.below(4)); count >= 0; --count) {
    finalists.reruns.push_back(draw_rerun(random, *this, TrialId{count}));
    finalists.search_scores.push_back(0);
  }
  config["num_samples"] = -1;
  config["confirm"] = finalists.json();
}

void Scenario::add_tradeoffs(Random random) {
  Json& scheduler = config["scheduler"];
  if (is_of_type(scheduler, "median") || is_of_type(scheduler, "pb2") || scheduler == "turns" ||
      config["search"] == "in_pairs")
    return;
  const std::uint64_t kind = random.below(3);
  if (kind != 0) config.update({{"metric", {"score", "cost"}}, {"mode", {config["mode"], "min"}}});
  if (kind != 1) config["constraints"] = {{"cost", {{"below", draw_one(random, {0.3, 1})}}}};
}

Scenario::Scenario(Random random)
    : tracks(random.below(4) > 0),
      steps(2 + static_cast<std::int64_t>(random.below(8))),
      is_endless(random.below(4) == 0),
      has_summary(random.below(3) == 0),
      fault_rate(0.03 * static_cast<double>(random.below(3))) {
  const auto one_of = [&](const std::vector<Json>& values) { return draw_one(random, values); };
  const std::vector<Json> schedulers = draw_schedulers(random, tracks);
  config = {{"trainable", {{"command", {"/simulated"}}}},
            {"metric", "score"},
            {"mode", one_of({"max", "min"})},
            {"scope", one_of({"all", "all", "last"})},
            {"seed", random.below(1000)},
            {"param_space", {{"x", {{"uniform", {0, 1}}}}}},
            {"num_samples", 1 + random.below(7)},
            {"scheduler", one_of(schedulers)},
            {"stop", one_of({nullptr, {{"training_iteration", 3 + random.below(5)}}})},
            {"resources_per_trial",
             one_of({{{"cpu", 1}}, {{"cpu", 0.5}, {"gpu", 0.25}}, {{"gpu", 0.5}}})},
            {"max_concurrent_trials", one_of({nullptr, nullptr, 1, 2})},
            {"reuse_actors", random.below(4) > 0},
            {"max_failures", one_of({0, 2, -1, -1})},
            {"checkpoint",
             {{"frequency", one_of({nullptr, 1, 2, 3})},
              {"at_end", random.below(4) > 0},
              {"num_to_keep", one_of({nullptr, nullptr, 0, 1, 2})},
              {"keep_best", one_of({nullptr, nullptr, 0, 2})}}},
            {"iteration_timeout_s", 1},
            {"shutdown_grace_s", one_of({0, 0.5})}};
  nodes.resize(random.below(3) == 0 ? 2 + random.below(2) : 1);
  for (Node& node : nodes) {
    node = {.name = nodes.size() > 1 ? "node" : "",
            .cpu = whole_share * static_cast<std::int64_t>(1 + random.below(3)),
            .gpus = {{.id = "0"}, {.id = "1"}}};
    node.gpus.resize(1 + random.below(2));
    for (Gpu& gpu : node.gpus) gpu.sharing = static_cast<GpuSharing>(random.below(3));
  }
  if (random.below(5) == 0) config["resources_per_trial"] = {{"cpu", 0.5}, {"workers", 2}};
  config["search"] = one_of({"random",
                             "random",
                             "random",
                             "in_pairs",
                             {{"type", one_of({"tpe", "tpe", "auto"})}, {"n_startup_trials", 2}}});
  const Json& scheduler = config["scheduler"];
  const bool is_population = scheduler.contains("synch");
  const bool is_synchronous = is_population && scheduler["synch"] == true;
  is_deterministic = ((scheduler == "fifo" || is_synchronous) && config["search"] == "random") ||
                     config["max_concurrent_trials"] == 1;
  is_auto = is_of_type(scheduler, "auto");
  decides_on_checkpoints = is_population || scheduler.contains("promotion") || is_auto;
  if (random.below(4) == 0) {
    config["iteration_budget"] = 1 + random.below(30);
    is_deterministic = config["max_concurrent_trials"] == 1;
  }
  // Half of the others get room for every member, or they would take turns.
  if (is_population && !is_deterministic && random.below(2) == 0) {
    config["num_samples"] = 2 + random.below(3);
    config["resources_per_trial"] = {{"cpu", 0.25}};
    config["max_concurrent_trials"] = nullptr;
  }
  if (!config["resources_per_trial"].contains("workers") && random.below(4) == 0) {
    config["trials_per_worker"] = 2 + random.below(4);
    config["param_space"]["shape"] = {{"choice", {1, 2}}};
    is_endless = true;
    has_summary = false;
    has_fatal_configs = config["max_failures"] != -1 && random.below(2) == 0;
    return;
  }
  if (!tracks || random.below(3) > 0) return;
  brings_every = 1 + static_cast<std::int64_t>(random.below(3));
  if (random.below(8) == 0) {
    config["scheduler"] = "turns";
    config.erase("iteration_budget");
    is_deterministic = config["search"] == "random";
  }
  is_script = random.below(3) == 0 && !config["resources_per_trial"].contains("workers");
  if (!is_script) return;
  config["trainable"] = {{"script", {"/simulated", "{x}", "{checkpoint_dir}", "{until}"}}};
  if (config["stop"].is_null()) config["stop"] = {{"training_iteration", 20}};
  is_endless = has_summary = false;
}

std::int64_t next_state(std::int64_t state, double x) {
  return static_cast<std::int64_t>(Random(static_cast<std::uint64_t>(state))
                                       .split(std::bit_cast<std::uint64_t>(x))
                                       .below(1U << 30U));
}

}  // namespace tune::simulation
