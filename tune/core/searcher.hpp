#pragma once

#include <cstdint>
#include <variant>

#include "tune/core/compute.hpp"
#include "tune/core/config.hpp"
#include "tune/core/observer.hpp"
#include "tune/core/space.hpp"

namespace tune {

/// No config yet: ask again when a running trial has reported or ended.
struct Wait {};
/// No config ever again.
struct Exhausted {};
/// Private to tune: a trial with a `rerun`, as in TrialCreated.
struct TrainAgain {
  Config config;
  Json rerun;
};
using Suggestion = std::variant<Config, Wait, Exhausted, Compute, TrainAgain>;

/// Chooses the configs of new trials. It builds its state in the Observer hooks only: `suggest` is
/// not called again on resume.
class Searcher : public Observer {
 public:
  /// The config for the trial that would be created next, as `trial`.
  virtual Suggestion suggest(TrialId trial, const ExperimentState& state) = 0;

  /// The most trials that `num_samples` stands for. Either may be `countless`.
  [[nodiscard]] virtual std::int64_t trial_count(std::int64_t num_samples) const {
    return num_samples;
  }

  /// Whether it learns from `on_experiment_recalled`. If not, "warm_start" is refused.
  [[nodiscard]] virtual bool takes_warm_start() const { return false; }

  /// As in Scheduler::Traits.
  [[nodiscard]] virtual bool takes_tradeoffs() const { return false; }
};

}  // namespace tune
