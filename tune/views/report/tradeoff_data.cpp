#include "tune/views/report/tradeoff_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "tune/core/pareto.hpp"
#include "tune/views/front.hpp"
#include "tune/views/winners.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

std::vector<double> scores_in(const std::vector<Moment>& moments, std::size_t objective,
                              const ExperimentState& state) {
  std::vector<double> scores;
  scores.reserve(moments.size());
  for (const Moment& each : moments)
    scores.push_back(state.objective().rate(*each.result).value().scores.at(objective));
  std::ranges::sort(scores);
  return scores;
}

// In each objective, the worse of the front's worst and the median trial's, and a tenth further.
Rating::Scores reference_for(const std::vector<Moment>& front, const ExperimentState& state) {
  const std::vector<Moment> trials = top_of(state, std::ssize(state.trials()));
  Rating::Scores reference{};
  for (std::size_t k = 0; k < state.objective().goals().size(); ++k) {
    const std::vector<double> of_front = scores_in(front, k, state);
    const double worst = std::min(of_front.front(), scores_in(trials, k, state)[trials.size() / 2]);
    reference.at(k) = worst - (of_front.back() > worst ? (of_front.back() - worst) / 10 : 1);
  }
  return reference;
}

Json growth_of(const std::vector<Moment>& front, const ExperimentState& state,
               const History<TimedValue>& history) {
  const Rating::Scores reference = reference_for(front, state);
  Json records = Json::array();
  std::vector<Rating> covering;
  double volume = 0;
  for (const auto& [point, trial] : arrivals_of(state, history)) {
    const Rating& rating = point.rating;
    const auto covers_it = [&](const Rating& each) { return each.covers(rating); };
    if (std::ranges::any_of(covering, covers_it)) continue;
    std::vector<Rating::Scores> others;
    std::ranges::transform(covering, std::back_inserter(others), &Rating::scores);
    const double gain = added_hypervolume(rating.scores, others, reference, rating.objectives);
    if (!(gain > 0)) continue;
    std::erase_if(covering, [&](const Rating& each) { return rating.dominates(each); });
    covering.push_back(rating);
    records.push_back({{"seconds", point.elapsed_s},
                       {"iterations", point.iterations},
                       {"value", volume += gain},
                       {"trial", trial.value}});
  }
  Json corner = Json::array();
  for (std::size_t k = 0; const Goal& goal : state.objective().goals())
    corner.push_back((goal.maximise ? 1 : -1) * reference.at(k++));
  return {{"reference", std::move(corner)}, {"records", std::move(records)}};
}

Json points_of(const std::vector<Moment>& moments, const ExperimentState& state) {
  Json points = Json::array();
  for (const auto& [trial, result] : moments) {
    if (result == nullptr) break;
    Json values = Json::array();
    for (const std::string& metric : state.objective().metrics())
      values.push_back(result->number(metric).value());
    points.push_back({{"trial", trial->id.value},
                      {"iteration", result->iteration},
                      {"values", std::move(values)},
                      {"feasible", !state.objective().is_broken_by(*result)}});
  }
  return points;
}

std::string headline_for(const std::vector<Moment>& front, const ExperimentState& state) {
  const std::string goals = "To " + describe_goals(state.objective()) + ": ";
  if (front.empty())
    return goals + find_none_feasible(state).value_or("no result can be ranked yet.");
  if (has_front(state)) return goals + "a Pareto front of " + describe_length(front);
  return fmt::format("{}{}, from trial {}", goals,
                     named_metrics(*front.front().result, state.objective()),
                     front.front().trial->id);
}

}  // namespace

Json tradeoff_data(const ExperimentState& state, const History<TimedValue>& history) {
  const Objective& objective = state.objective();
  if (!objective.is_tradeoff()) return {};
  const std::vector<Moment> front = pareto_front(state);
  Json maximise = Json::array();
  for (const Goal& goal : objective.goals()) maximise.push_back(goal.maximise);
  const std::vector<std::string> metrics = objective.metrics();
  Json bounds = Json::array();
  for (const Constraint& each : objective.constraints) {
    bounds.push_back({{"metric", std::ranges::find(metrics, each.metric) - metrics.begin()},
                      {"value", each.bound}});
  }
  return {{"goals", describe_goals(objective)},
          {"headline", headline_for(front, state)},
          {"metrics", metric_headings(state)},
          {"maximise", std::move(maximise)},
          {"bounds", std::move(bounds)},
          {"front", points_of(front, state)},
          {"trials", points_of(best_first(state), state)},
          {"hypervolume",
           has_front(state) && !front.empty() ? growth_of(front, state, history) : Json()}};
}

}  // namespace tune
