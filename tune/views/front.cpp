#include "tune/views/front.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "tune/core/pareto.hpp"

namespace tune {
namespace {

struct Field {
  std::vector<Moment> moments;
  std::vector<Rating> ratings;
};

// The results that compete, and then those that only follow them: under `last`, those of trials
// that were pruned.
std::array<Field, 2> fields_of(const ExperimentState& state, std::optional<Scope> scope) {
  const bool is_by_last = state.objective().ranks_by_last(scope);
  std::array<Field, 2> fields;
  for (const TrialState& trial : state.trials()) {
    Field& field = fields.at(is_by_last && !trial.is_complete() ? 1 : 0);
    for (const Result* result : state.contenders(trial, scope)) {
      field.moments.push_back({.trial = &trial, .result = result});
      field.ratings.push_back(state.objective().rate(*result).value());
    }
  }
  if (fields[0].moments.empty()) std::swap(fields[0], fields[1]);
  return fields;
}

}  // namespace

std::vector<Moment> pareto_front(const ExperimentState& state, std::optional<Scope> scope) {
  const Field field = std::move(fields_of(state, scope)[0]);
  std::vector<Moment> front;
  for (const std::size_t i : front_of(field.ratings)) {
    if (field.ratings[i].is_feasible()) front.push_back(field.moments[i]);
  }
  return front;
}

std::vector<Moment> by_fronts(const ExperimentState& state, std::optional<Scope> scope) {
  std::vector<Moment> ranked;
  for (const auto& [moments, ratings] : fields_of(state, scope)) {
    const std::vector<double> merits = merits_of(ratings);
    const auto start = std::ssize(ranked);
    std::map<TrialId, double> merit_of;
    for (const auto& front : fronts_of(ratings)) {
      for (const std::size_t i : front) {
        const auto [entry, is_new] = merit_of.emplace(moments[i].trial->id, merits[i]);
        entry->second = std::max(entry->second, merits[i]);
        if (is_new) ranked.push_back(moments[i]);
      }
    }
    std::ranges::stable_sort(ranked.begin() + start, ranked.end(), std::greater(),
                             [&](const Moment& each) { return merit_of.at(each.trial->id); });
  }
  return ranked;
}

bool is_on(const std::vector<Moment>& front, TrialId trial) {
  return std::ranges::any_of(front, [&](const Moment& each) { return each.trial->id == trial; });
}

}  // namespace tune
