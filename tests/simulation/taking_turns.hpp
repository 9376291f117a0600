#pragma once

#include "tune/core/scheduler.hpp"

namespace tune::simulation {

/// Pauses each trial after every second result, whether or not that has a checkpoint.
class TakingTurns final : public Scheduler {
 public:
  Decision decide(const TrialState& trial, const ExperimentState& /*state*/) override {
    return trial.iteration() % 2 == 0 ? Decision(Pause{}) : Continue{};
  }
};

}  // namespace tune::simulation
