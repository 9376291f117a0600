#pragma once

#include <cstdint>

#include "tune/core/json.hpp"
#include "tune/core/random.hpp"
#include "tune/core/resources.hpp"

namespace tune::simulation {

/// An experiment, its machines and a trainable, all drawn from a seed.
struct Scenario {
  explicit Scenario(Random random);

  Json config;
  Capacity nodes;
  /// Whether the trainable has state to save, and after how many steps it returns.
  bool tracks;
  std::int64_t steps;
  /// Whether it asks to be halted at a limit, and whether it returns a summary.
  bool is_endless;
  bool has_summary;
  /// If above 0, it tracks nothing, and brings a checkpoint with every so many results.
  std::int64_t brings_every = 0;
  /// Whether it is a script that saves only at {until}, and prints its metric with a unit.
  bool is_script = false;
  /// Whether a trial with a large `x` kills its worker at its second step, whoever else is on it.
  bool has_fatal_configs = false;
  /// The chance that a worker goes wrong at each thing it does.
  double fault_rate;
  /// Whether every run of it must end with the same results.
  bool is_deterministic;
  /// Whether the scheduler plans for the budgets, so that another budget changes the end.
  bool is_auto;
  /// If so, a damaged checkpoint can change the end.
  bool decides_on_checkpoints;

  /// Makes it an experiment of `retrain` or `confirm`, on the same machines and trainable.
  void turn_into_reruns(Random random);

  /// Gives it a second objective, a constraint or both, if its algorithms take those.
  void add_tradeoffs(Random random);

  /// Whether each trial ends the same, whichever goes first.
  [[nodiscard]] bool is_order_free() const {
    return config["scheduler"] == "fifo" && config["search"] == "random" &&
           !config.contains("confirm") && !config.contains("iteration_budget");
  }
  [[nodiscard]] bool is_fatal(double x) const { return has_fatal_configs && x > 0.7; }
};

/// Whether the driver, if there is one, ends a trial at this result.
inline bool is_stopped_at(const Json& metrics) {
  return metrics.at("state").get<std::int64_t>() % 7 == 0;
}

/// A trial's state after one more step. It depends on every step before, and on the config.
std::int64_t next_state(std::int64_t state, double x);

}  // namespace tune::simulation
