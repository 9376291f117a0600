#include "search/evidence.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "tune/core/pareto.hpp"

namespace tune {
namespace {

// The scores of the trials that are compared at one stage, with their indices.
using Stage = std::vector<std::pair<double, std::size_t>>;

// The stage's trials share out the places that they hold, in the order of their scores.
void reorder(Stage stage, std::vector<double>& places) {
  std::ranges::sort(stage, {}, [&](const auto& each) { return places[each.second]; });
  std::vector<double> held;
  held.reserve(stage.size());
  for (const auto& [score, index] : stage) held.push_back(places[index]);
  std::ranges::stable_sort(stage, {}, &Stage::value_type::first);
  for (std::size_t i = 0; i < stage.size(); ++i) places[stage[i].second] = held[i];
}

// Trials that nothing tells apart get the mean of their places.
void level_ties(const std::vector<Evidence::Outcome>& outcomes, std::vector<double>& places) {
  std::map<std::pair<double, std::vector<double>>, std::vector<std::size_t>> ties;
  for (std::size_t i = 0; const Evidence::Outcome& each : outcomes) {
    const bool is_final = each.is_complete || each.has_failed();
    ties[{each.score, is_final ? std::vector<double>() : each.curve}].push_back(i++);
  }
  for (const auto& [key, indices] : ties) {
    double sum = 0;
    for (const std::size_t i : indices) sum += places[i];
    for (const std::size_t i : indices) places[i] = sum / static_cast<double>(indices.size());
  }
}

}  // namespace

void score_together(const std::vector<Evidence::Outcome*>& outcomes) {
  std::vector<Rating> ratings;
  std::ranges::transform(outcomes, std::back_inserter(ratings), &Evidence::Outcome::rating);
  for (std::size_t i = 0; const double merit : merits_of(ratings)) outcomes[i++]->score = merit;
  std::vector<Evidence::Outcome*> left = outcomes;
  for (std::size_t stage = 0; !left.empty(); ++stage) {
    std::erase_if(left, [&](const auto* each) { return each->rated_curve.size() <= stage; });
    ratings.clear();
    for (const auto* each : left) ratings.push_back(each->rated_curve[stage]);
    for (std::size_t i = 0; const double merit : merits_of(ratings))
      left[i++]->curve.push_back(merit);
  }
}

std::vector<double> ranks_of(const std::vector<Evidence::Outcome>& outcomes) {
  std::vector<double> places(outcomes.size());
  Stage all;
  Stage complete;
  std::vector<Stage> stages(1);
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const Evidence::Outcome& each = outcomes[i];
    places[i] = (static_cast<double>(i) + 0.5) / static_cast<double>(outcomes.size());
    all.emplace_back(each.score, i);
    if (each.has_failed() || each.curve.empty()) {
      stages[0].emplace_back(each.score, i);
      continue;
    }
    stages.resize(std::max(stages.size(), each.curve.size()));
    for (std::size_t k = 0; k < each.curve.size(); ++k) stages[k].emplace_back(each.curve[k], i);
    if (each.is_complete) complete.emplace_back(each.score, i);
  }
  // This order only breaks the ties of the first stage.
  reorder(std::move(all), places);
  for (Stage& stage : stages) reorder(std::move(stage), places);
  reorder(std::move(complete), places);
  level_ties(outcomes, places);
  return places;
}

}  // namespace tune
