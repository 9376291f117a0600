#include "tune/views/standings.hpp"

#include <algorithm>
#include <cmath>

namespace tune {

std::vector<double> Standings::outline(TrialId trial) const {
  const auto found = outlines_.find(trial);
  return found != outlines_.end() ? found->second.values : std::vector<double>();
}

std::int64_t Standings::open_iterations(const ExperimentState& state) const {
  std::int64_t iterations = 0;
  for (const auto& entry : outlines_) {
    const TrialState& trial = state.trial(entry.first);
    if (!trial.has_ended()) iterations += trial.iteration();
  }
  return iterations;
}

void Standings::on_trial_started(const TrialStarted& fact, const ExperimentState& state) {
  running_.insert(fact.trial);
  Outline& outline = outlines_[fact.trial];
  const auto kept = (state.trial(fact.trial).iteration() + outline.stride - 1) / outline.stride;
  if (kept < std::ssize(outline.values)) outline.values.resize(static_cast<std::size_t>(kept));
  if (fact.attempt > 0) rank(fact.trial, state);
}

void Standings::on_result_reported(const ResultReported& fact, const ExperimentState& state) {
  ++results_;
  constexpr std::int64_t longest = 32;
  auto& [stride, values] = outlines_[fact.trial];
  for (; fact.result.iteration > longest * stride; stride *= 2) {
    for (std::size_t i = 1; i < values.size(); i += 2) values[i / 2] = values[i];
    values.resize(values.size() / 2);
  }
  values.resize(static_cast<std::size_t>((fact.result.iteration + stride - 1) / stride), NAN);
  if (const auto value = fact.result.number(state.objective().metric)) values.back() = *value;
  const Progress& progress = state.trial(fact.trial).progress;
  if (progress.best == progress.last) rank(fact.trial, state);
}

void Standings::on_trial_paused(const TrialPaused& fact, const ExperimentState& /*state*/) {
  running_.erase(fact.trial);
}

void Standings::on_trial_ended(const TrialEnded& fact, const ExperimentState& state) {
  running_.erase(fact.trial);
  forget_if_idle(state.trial(fact.trial));
}

void Standings::on_attempt_failed(const AttemptFailed& fact, const ExperimentState& state) {
  if (failures_.size() < most_failures) failures_.emplace_back(state.elapsed_s(), fact);
  running_.erase(fact.trial);
  forget_if_idle(state.trial(fact.trial));
}

void Standings::rank(TrialId trial, const ExperimentState& state) {
  std::erase(leaders_, trial);
  const Result* best = state.trial(trial).progress.best.get();
  if (best == nullptr) return;
  const auto is_not_beaten = [&](TrialId leader) {
    return !state.objective().beats(*best, state.trial(leader).progress.best.get());
  };
  leaders_.insert(std::ranges::partition_point(leaders_, is_not_beaten), trial);
  if (leaders_.size() <= most_leaders) return;
  const TrialId last = leaders_.back();
  leaders_.pop_back();
  forget_if_idle(state.trial(last));
}

void Standings::forget_if_idle(const TrialState& trial) {
  if (trial.has_ended() && std::ranges::count(leaders_, trial.id) == 0) outlines_.erase(trial.id);
}

}  // namespace tune
