#include "tune/views/winners.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "tune/core/rerun.hpp"
#include "tune/core/text.hpp"
#include "tune/views/front.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

// As in "memory_mb 520 is above 500".
std::string describe_breaches(const Result& result, const Objective& objective) {
  std::vector<std::string> breaches;
  for (const Constraint& each : objective.constraints) {
    const double value = result.number(each.metric).value_or(each.bound);
    if (each.slack(value) >= 0) continue;
    breaches.push_back(fmt::format("{} {} is {} {}", printable(each.metric), value,
                                   each.is_upper_bound ? "above" : "below", each.bound));
  }
  return fmt::to_string(fmt::join(breaches, ", and "));
}

}  // namespace

std::vector<Moment> best_first(const ExperimentState& state, std::optional<Scope> scope) {
  std::vector<Moment> moments;
  if (state.objective().has_several()) {
    moments = by_fronts(state, scope);
  } else {
    for (const TrialState& trial : state.trials()) {
      if (const Result* result = state.ranked_result(trial, scope))
        moments.push_back({.trial = &trial, .result = result});
    }
    std::ranges::stable_sort(moments, [&](const Moment& a, const Moment& b) {
      return state.outranks(*a.trial, *b.trial, scope);
    });
  }
  for (const TrialState& trial : state.trials()) {
    if (state.ranked_result(trial, scope) == nullptr)
      moments.push_back({.trial = &trial, .result = nullptr});
  }
  return moments;
}

bool has_front(const ExperimentState& state) {
  return state.objective().has_several() && purpose_of(state) != Purpose::retrain;
}

std::optional<Moment> best_of(const TrialState& trial, const ExperimentState& state,
                              std::optional<Scope> scope) {
  const Result* result = state.ranked_result(trial, scope);
  if (purpose_of(state) == Purpose::retrain && scope.value_or(Scope::last) == Scope::last) {
    result = summary_of_rerun(trial, state);
    if (result == nullptr) result = trial.reported.last.get();
  } else if (state.contenders(trial, scope).size() > 1) {
    const std::vector<Moment> ranked = by_fronts(state, scope);
    result = std::ranges::find(ranked, &trial, &Moment::trial)->result;
  }
  if (result == nullptr) return std::nullopt;
  return Moment{.trial = &trial, .result = result};
}

std::vector<Moment> top_of(const ExperimentState& state, std::int64_t count,
                           std::optional<Scope> scope) {
  std::vector<Moment> moments;
  for (Moment moment : best_first(state, scope)) {
    if (purpose_of(state) == Purpose::retrain)
      moment = best_of(*moment.trial, state, scope).value_or(moment);
    if (moment.result == nullptr || state.objective().is_broken_by(*moment.result) ||
        std::ssize(moments) >= count)
      break;
    // Under `last`, a pruned trial's score does not compare with a complete one's.
    if (state.objective().ranks_by_last(scope) && !moments.empty() &&
        moments.front().trial->is_complete() && !moment.trial->is_complete())
      break;
    moments.push_back(moment);
  }
  return moments;
}

std::vector<Moment> expect_top(const ExperimentState& state, std::int64_t count,
                               std::optional<Scope> scope) {
  if (auto moments = top_of(state, count, scope); !moments.empty()) return moments;
  if (const auto complaint = find_none_feasible(state, scope)) throw Error(*complaint);
  const bool is_last = state.objective().ranks_by_last(scope);
  const std::vector<std::string> metrics = state.objective().metrics();
  throw Error(fmt::format("no trial{} has a value for {}{} that can be ranked.",
                          is_last ? "'s last evaluation" : "", metrics.size() > 1 ? "each of " : "",
                          quoted_list(metrics)));
}

Moment expect_winner(const ExperimentState& state, std::string_view advice,
                     std::optional<Scope> scope) {
  const Moment first = expect_top(state, 1, scope).front();
  const std::vector<Moment> front =
      has_front(state) ? pareto_front(state, scope) : std::vector{first};
  if (front.size() == 1) return first;
  std::set<TrialId> trials;
  for (const Moment& each : front) trials.insert(each.trial->id);
  throw UsageError(
      fmt::format("with several objectives there is no one winner. The Pareto front has results of "
                  "trial{} {}. {}",
                  trials.size() > 1 ? "s" : "",
                  printable(fmt::to_string(fmt::join(trials, ", ")), 200), advice));
}

std::optional<std::string> find_none_feasible(const ExperimentState& state,
                                              std::optional<Scope> scope) {
  const auto nearest = state.leader(scope);
  if (!nearest || !state.objective().is_broken_by(*nearest->result)) return std::nullopt;
  const bool is_last = state.objective().ranks_by_last(scope);
  return fmt::format(
      "no {}result is feasible: each breaks the constraints. The nearest is trial {} at iteration "
      "{}, where {}.",
      is_last ? "final " : "", nearest->trial->id, nearest->result->iteration,
      describe_breaches(*nearest->result, state.objective()));
}

Moment named_result(const TrialState& trial, std::optional<std::int64_t> iteration,
                    const ExperimentState& state, std::optional<Scope> scope) {
  const auto best = best_of(trial, state, scope);
  if (!best) throw Error(fmt::format("trial {} has no result that can be ranked.", trial.id));
  const Result* result = best->result;
  if (iteration && *iteration != result->iteration) {
    const std::vector<const Result*> results = state.contenders(trial, scope);
    const auto found = std::ranges::find(results, *iteration, &Result::iteration);
    if (found == results.end()) {
      throw Error(fmt::format("trial {} has no result at iteration {}, or has a better one by now.",
                              trial.id, *iteration));
    }
    result = *found;
  }
  const std::string subject =
      fmt::format("tune: trial {} at iteration {}", trial.id, result->iteration);
  if (state.objective().is_broken_by(*result)) {
    std::cerr << fmt::format("{} breaks the constraints: {}.\n", subject,
                             describe_breaches(*result, state.objective()));
  } else if (has_front(state) &&
             std::ranges::count(pareto_front(state, scope), result, &Moment::result) == 0) {
    std::cerr << subject << " is not on the Pareto front.\n";
  }
  return {.trial = &trial, .result = result};
}

std::string_view standing_of(const Moment& moment, const std::vector<Moment>& front,
                             const ExperimentState& state) {
  if (moment.result != nullptr && state.objective().is_broken_by(*moment.result))
    return "infeasible";
  return has_front(state) && is_on(front, moment.trial->id) ? "front" : "";
}

std::optional<std::string> find_bad_retraining(const TrialState& trial,
                                               const ExperimentState& state) {
  if (purpose_of(state) != Purpose::retrain) return std::nullopt;
  if (!trial.is_complete()) {
    return fmt::format("the retraining {} after {}.",
                       trial.has_failed() ? "failed" : "is unfinished,",
                       counted(trial.result_count(), "iteration"));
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
