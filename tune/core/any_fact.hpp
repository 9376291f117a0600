#pragma once

#include <variant>

#include "tune/core/facts.hpp"

namespace tune {

struct Fact : std::variant<TrialCreated, TrialStarted, ResultReported, CheckpointCommitted,
                           CheckpointDropped, TrialPaused, TrialExploited, TrialsWoken, TrialEnded,
                           AttemptFailed, TrialReopened, ExperimentRecalled, LimitReached,
                           WarningRaised, NotationSeen> {
  using variant::variant;
};

}  // namespace tune
