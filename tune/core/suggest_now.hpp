#pragma once

#include <optional>
#include <utility>

#include "tune/core/searcher.hpp"

namespace tune {

/// The next trial's config, with any computing done on this thread; or nothing.
inline std::optional<Config> suggest_now(Searcher& searcher, const ExperimentState& state) {
  while (true) {
    Suggestion suggestion = searcher.suggest({std::ssize(state.trials())}, state);
    if (auto* config = std::get_if<Config>(&suggestion)) return std::move(*config);
    if (auto* again = std::get_if<TrainAgain>(&suggestion)) return std::move(again->config);
    if (!std::holds_alternative<Compute>(suggestion)) return std::nullopt;
    std::get<Compute>(suggestion).work();
  }
}

}  // namespace tune
