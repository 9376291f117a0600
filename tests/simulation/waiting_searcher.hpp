#pragma once

#include "tune/core/random.hpp"
#include "tune/core/searcher.hpp"

namespace tune::simulation {

/// Suggests two trials at a time, and waits until both have ended, as a batch searcher does.
class WaitingSearcher final : public Searcher {
 public:
  Suggestion suggest(TrialId trial, const ExperimentState& state) override {
    const bool begins_pair = trial.value > 0 && trial.value % 2 == 0;
    if (begins_pair &&
        !(state.trial({trial.value - 1}).has_ended() && state.trial({trial.value - 2}).has_ended()))
      return Wait{};
    return Config(Json{{"x", Random(static_cast<std::uint64_t>(trial.value)).uniform()}});
  }
};

}  // namespace tune::simulation
