#include "tests/simulation/scenario.hpp"

#include <vector>

namespace tune::simulation {

Scenario::Scenario(Random random)
    : tracks(random.below(4) > 0),
      steps(2 + static_cast<std::int64_t>(random.below(8))),
      fault_rate(0.03 * static_cast<double>(random.below(3))) {
  const auto one_of = [&](const std::vector<Json>& values) {
    return values[random.below(values.size())];
  };
  config = {{"trainable", {{"command", {"/simulated"}}}},
            {"metric", "score"},
            {"mode", one_of({"max", "min"})},
            {"seed", random.below(1000)},
            {"param_space", {{"x", {{"uniform", {0, 1}}}}}},
            {"num_samples", 1 + random.below(7)},
            {"scheduler", one_of({"fifo",
                                  {{"type", "asha"}, {"max_t", 6}, {"reduction_factor", 2}},
                                  {{"type", "median"}, {"min_samples_required", 1}}})},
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
  capacity = {.cpu = whole_share * static_cast<std::int64_t>(1 + random.below(3)),
              .gpus = {{.id = "0"}, {.id = "1"}}};
  capacity.gpus.resize(1 + random.below(2));
  is_deterministic = config["scheduler"] == "fifo" || config["max_concurrent_trials"] == 1;
}

std::int64_t next_state(std::int64_t state) {
  return static_cast<std::int64_t>(Random(static_cast<std::uint64_t>(state)).below(1U << 30U));
}

}  // namespace tune::simulation
