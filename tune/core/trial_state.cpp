#include "tune/core/trial_state.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "tune/core/inheritance.hpp"

namespace tune {

std::string_view to_string(TrialStatus status) {
  constexpr std::array names{"PENDING", "RUNNING", "PAUSED", "TERMINATED", "ERROR"};
  return names.at(static_cast<std::size_t>(status));
}

const Checkpoint* TrialState::checkpoint_at(std::int64_t iteration) const {
  const auto found = std::ranges::find_if(checkpoints, [&](const Checkpoint& each) {
    return each.progress.last->iteration == iteration && !each.is_after_loop;
  });
  return found == checkpoints.end() ? nullptr : &*found;
}

const Checkpoint* TrialState::checkpoint_of(const Result& result) const {
  if (&result != summary.get() || result.iteration != summary_returned_at)
    return checkpoint_at(result.iteration);
  // The last one of that iteration, which may hold the state after the loop.
  const auto latest_first = checkpoints | std::views::reverse;
  const auto found = std::ranges::find_if(latest_first, [&](const auto& each) {
    return each.progress.last->iteration == result.iteration;
  });
  return found == latest_first.end() ? nullptr : &*found;
}

const Checkpoint* TrialState::latest_checkpoint() const {
  const auto latest_first = checkpoints | std::views::reverse;
  const auto found = std::ranges::find(latest_first, false, &Checkpoint::is_after_loop);
  return found == latest_first.end() ? nullptr : &*found;
}

const Inheritance* TrialState::inheritance_at(std::int64_t iteration) const {
  const Inheritance* found = inheritance;
  while (found != nullptr && found->iteration() >= iteration) found = found->previous;
  return found;
}

const Config& TrialState::config_under(const Inheritance* inherited) const {
  if (inherited != nullptr) return inherited->config;
  return first_config ? *first_config : config;
}

}  // namespace tune
