#include "tune/controller/failure_streak.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tune/core/text.hpp"

namespace tune {
namespace {

constexpr std::int64_t most_quick_failures = 100;
constexpr std::int64_t most_slow_failures = 8;
constexpr double much_time_s = 600;

}  // namespace

FailureStreak::FailureStreak(const Experiment& experiment, const ExperimentState& state, double now)
    : most_trials_(std::max(most_quick_failures, experiment.problem.space.grid_size())),
      run_began_at_(now) {
  for (const TrialState& trial : state.trials()) {
    if (trial.status == TrialStatus::error) failed_before_.insert(trial.id);
  }
}

void FailureStreak::note_success() {
  trials_.clear();
  attempts_ = 0;
}

void FailureStreak::note_failure(TrialId trial, const std::string& error, double launched_at) {
  if (failed_before_.erase(trial) > 0) return;
  if (attempts_++ == 0) began_at_ = launched_at;
  trials_.insert(trial);
  last_error_ = error;
}

std::optional<std::string> FailureStreak::reason_to_give_up(std::int64_t healthy,
                                                            double now) const {
  const bool is_long = std::ssize(trials_) / (1 + healthy) >= most_trials_;
  const bool is_slow = healthy == 0 && attempts_ >= most_slow_failures &&
                       now - began_at_ >= std::max(much_time_s, (now - run_began_at_) / 2);
  if (!is_long && !is_slow) return std::nullopt;
  return fmt::format("stopped after {} failures in a row. The last was: {}", attempts_,
                     headline(last_error_));
}

}  // namespace tune
