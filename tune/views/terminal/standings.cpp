#include "tune/views/terminal/standings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tune/core/text.hpp"
#include "tune/views/front.hpp"
#include "tune/views/winners.hpp"

namespace tune {
namespace {

// Null for a stack's failure, which has one warning in place of a line for each innocent lane.
const char* wording_of(RetryDecision decision) {
  switch (decision) {
    case RetryDecision::retry:
      return "failed, and will be retried";
    case RetryDecision::retry_larger:
      return "failed, and will be retried with more of its GPU";
    case RetryDecision::retry_fresh:
      return "failed, and will be retried on a new worker";
    case RetryDecision::give_up:
      return "failed";
    case RetryDecision::retry_split:
      break;
  }
  return nullptr;
}

}  // namespace

std::int64_t Standings::busy_workers() const {
  std::set<decltype(workers_)::mapped_type> busy;
  for (const TrialId trial : running_) busy.insert(workers_.at(trial));
  return std::ssize(busy);
}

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

std::vector<Moment> Standings::leading(const ExperimentState& state) const {
  std::vector<Moment> moments = has_front(state) ? pareto_front(state) : std::vector<Moment>();
  if (!moments.empty()) return moments;
  for (const TrialId id : leaders_)
    moments.push_back({.trial = &state.trial(id), .result = state.ranked_result(state.trial(id))});
  return moments;
}

void Standings::on_trial_started(const TrialStarted& fact, const ExperimentState& /*state*/) {
  running_.insert(fact.trial);
  workers_[fact.trial] = {fact.pid, fact.nodes};
}

void Standings::on_results_superseded(const ResultsSuperseded& range,
                                      const ExperimentState& state) {
  rank(range.trial, state);
}

void Standings::on_result_reported(const ResultReported& fact, const ExperimentState& state) {
  if (!state.superseded()) ++results_;
  constexpr std::int64_t longest = 32;
  auto& [stride, values] = outlines_[fact.trial];
  for (; fact.result.iteration > longest * stride; stride *= 2) {
    for (std::size_t i = 1; i < values.size(); i += 2) values[i / 2] = values[i];
    values.resize(values.size() / 2);
  }
  values.resize(static_cast<std::size_t>((fact.result.iteration + stride - 1) / stride), NAN);
  if (const auto value = fact.result.number(state.objective().metric)) values.back() = *value;
  const Progress& progress = state.trial(fact.trial).progress;
  const bool is_by_last = state.objective().ranks_by_last();
  if ((is_by_last ? progress.scored : progress.best) == progress.last) rank(fact.trial, state);
}

void Standings::on_trial_paused(const TrialPaused& fact, const ExperimentState& /*state*/) {
  running_.erase(fact.trial);
}

void Standings::on_trial_ended(const TrialEnded& fact, const ExperimentState& state) {
  running_.erase(fact.trial);
  if (fact.summary || state.trial(fact.trial).attempts > 1 || state.objective().ranks_by_last())
    rank(fact.trial, state);
  if (fact.error)
    note_failure(fact.trial, "failed after its limit, and keeps its results", *fact.error, state);
  forget_if_idle(state.trial(fact.trial));
}

void Standings::on_trial_reopened(const TrialReopened& fact, const ExperimentState& state) {
  rank(fact.trial, state);
}

void Standings::on_attempt_failed(const AttemptFailed& fact, const ExperimentState& state) {
  if (const char* what = wording_of(fact.decision))
    note_failure(fact.trial, what, fact.error, state);
  running_.erase(fact.trial);
  forget_if_idle(state.trial(fact.trial));
}

void Standings::note_failure(TrialId trial, std::string_view what, const std::string& error,
                             const ExperimentState& state) {
  if (failures_.size() == most_failures) return;
  failures_.emplace_back(state.elapsed_s(),
                         fmt::format("trial {} {}: {}", trial, what, headline(error)));
}

void Standings::rank(TrialId trial, const ExperimentState& state) {
  std::erase(leaders_, trial);
  if (state.ranked_result(state.trial(trial)) == nullptr) return;
  // A tie goes to the lower id, as it does for the winner.
  const auto is_ahead = [&](TrialId leader) {
    return leader < trial ? !state.outranks(state.trial(trial), state.trial(leader))
                          : state.outranks(state.trial(leader), state.trial(trial));
  };
  leaders_.insert(std::ranges::partition_point(leaders_, is_ahead), trial);
  if (leaders_.size() <= most_leaders) return;
  const TrialId last = leaders_.back();
  leaders_.pop_back();
  forget_if_idle(state.trial(last));
}

void Standings::forget_if_idle(const TrialState& trial) {
  if (trial.has_ended()) workers_.erase(trial.id);
  // With several objectives, any trial may be on the front.
  if (trial.has_ended() && !trial.reported.front && std::ranges::count(leaders_, trial.id) == 0)
    outlines_.erase(trial.id);
}

}  // namespace tune
