#include "tune/views/winners.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tune/core/rerun.hpp"
#include "tune/core/text.hpp"

namespace tune {

std::vector<const TrialState*> best_first(const ExperimentState& state,
                                          std::optional<Scope> scope) {
  std::vector<const TrialState*> trials;
  trials.reserve(state.trials().size());
  for (const TrialState& trial : state.trials()) trials.push_back(&trial);
  std::ranges::stable_sort(trials, [&](const TrialState* a, const TrialState* b) {
    return state.outranks(*a, *b, scope);
  });
  return trials;
}

std::optional<Moment> best_of(const TrialState& trial, const ExperimentState& state,
                              std::optional<Scope> scope) {
  const Result* result = state.ranked_result(trial, scope);
  if (trial.rerun && trial.rerun->is_retraining() && scope.value_or(Scope::last) == Scope::last)
    result = (state.has_final_summary(trial) ? trial.summary : trial.reported.last).get();
  if (result == nullptr) return std::nullopt;
  return Moment{.trial = &trial, .result = result};
}

std::vector<Moment> top_of(const ExperimentState& state, std::int64_t count,
                           std::optional<Scope> scope) {
  std::vector<Moment> moments;
  for (const TrialState* trial : best_first(state, scope)) {
    const auto moment = best_of(*trial, state, scope);
    if (!moment || std::ssize(moments) >= count) break;
    // Under `last`, a pruned trial's score does not compare with a complete one's.
    if (scope.value_or(state.objective().scope) == Scope::last && !moments.empty() &&
        moments.front().trial->is_complete() && !trial->is_complete())
      break;
    moments.push_back(*moment);
  }
  return moments;
}

std::vector<Moment> expect_top(const ExperimentState& state, std::int64_t count,
                               std::optional<Scope> scope) {
  if (auto moments = top_of(state, count, scope); !moments.empty()) return moments;
  const bool is_last = scope.value_or(state.objective().scope) == Scope::last;
  throw Error(fmt::format("no trial{} has a value for \"{}\" that can be ranked.",
                          is_last ? "'s last evaluation" : "",
                          printable(state.objective().metric)));
}

std::optional<std::string> find_bad_retraining(const TrialState& trial,
                                               const ExperimentState& state) {
  if (!trial.rerun || !trial.rerun->is_retraining()) return std::nullopt;
  if (!trial.is_complete()) {
    return fmt::format("the retraining {} after {}.",
                       trial.has_failed() ? "failed" : "is unfinished,",
                       counted(static_cast<double>(trial.result_count()), "iteration"));
  }
  // One that was never finite is more likely the mean of an empty validation set.
  if (trial.reported.best && state.ranked_result(trial, Scope::last) == nullptr) {
    return fmt::format("the retraining has diverged: its last \"{}\" is not finite.",
                       printable(state.objective().metric));
  }
  return std::nullopt;
}

std::optional<std::filesystem::path> checkpoint_in_journal(const Moment& moment,
                                                           const ExperimentDir& dir) {
  const Checkpoint* checkpoint = moment.checkpoint();
  if (checkpoint == nullptr) return std::nullopt;
  return dir.checkpoint(moment.trial->id, checkpoint->id);
}

std::optional<std::filesystem::path> checkpoint_on_disk(const Moment& moment,
                                                        const ExperimentDir& dir) {
  auto path = checkpoint_in_journal(moment, dir);
  std::error_code unreachable;
  return path && std::filesystem::is_directory(*path, unreachable) ? path : std::nullopt;
}

}  // namespace tune
