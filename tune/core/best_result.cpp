// Which result stands for each trial, and which trial wins. docs/config.md has the rules.

#include "tune/core/experiment_state.hpp"

namespace tune {

const Result* ExperimentState::ranked_result(const TrialState& trial,
                                             std::optional<Scope> scope) const {
  const Result* result = nullptr;
  if (has_scored_summary(trial)) {
    if (scope != Scope::checkpointed || trial.checkpoint_of(*trial.summary) != nullptr)
      result = trial.summary.get();
  } else if (scope == Scope::checkpointed) {
    for (const Checkpoint& checkpoint : trial.checkpoints) {
      if (!checkpoint.is_after_loop && objective_.beats(*checkpoint.progress.last, result))
        result = checkpoint.progress.last.get();
    }
  } else {
    const bool is_last = objective_.ranks_by_last(scope);
    result = (is_last ? trial.reported.scored : trial.reported.best).get();
  }
  return result != nullptr && objective_.beats(*result, nullptr) ? result : nullptr;
}

std::vector<const Result*> ExperimentState::contenders(const TrialState& trial,
                                                       std::optional<Scope> scope) const {
  const Result* ranked = ranked_result(trial, scope);
  if (ranked == nullptr) return {};
  if (!trial.reported.front || has_scored_summary(trial) ||
      scope.value_or(objective_.scope) != Scope::all)
    return {ranked};
  std::vector<const Result*> results;
  for (const RatedResult& each : *trial.reported.front) results.push_back(each.result.get());
  return results;
}

bool ExperimentState::outranks(const TrialState& trial, const TrialState& rival,
                               std::optional<Scope> scope) const {
  const Result* ours = ranked_result(trial, scope);
  const Result* theirs = ranked_result(rival, scope);
  if (ours == nullptr || theirs == nullptr) return ours != nullptr;
  if (objective_.ranks_by_last(scope) && trial.is_complete() != rival.is_complete())
    return trial.is_complete();
  return objective_.beats(*ours, theirs);
}

std::optional<Moment> ExperimentState::leader(std::optional<Scope> scope) const {
  const TrialState* first = nullptr;
  for (const TrialState& trial : trials_) {
    if (first == nullptr || outranks(trial, *first, scope)) first = &trial;
  }
  const Result* result = first != nullptr ? ranked_result(*first, scope) : nullptr;
  if (result == nullptr) return std::nullopt;
  return Moment{.trial = first, .result = result};
}

std::optional<Moment> ExperimentState::best(std::optional<Scope> scope) const {
  const auto first = leader(scope);
  return first && !objective_.is_broken_by(*first->result) ? first : std::nullopt;
}

}  // namespace tune
