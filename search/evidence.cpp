#include "search/evidence.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tune {
namespace {

// Trials by their score at one stage, with their indices.
using Heat = std::vector<std::pair<double, std::size_t>>;

// The heat's trials share out the places that they hold, in the order of their scores. Trials with
// equal scores get the mean of theirs.
void reorder(Heat heat, std::vector<double>& places) {
  std::vector<double> held;
  held.reserve(heat.size());
  for (const auto& [score, index] : heat) held.push_back(places[index]);
  std::ranges::sort(held);
  std::ranges::sort(heat);
  for (auto first = heat.begin(); first != heat.end();) {
    const auto last = std::ranges::upper_bound(heat, first->first, {}, &Heat::value_type::first);
    const double sum =
        std::reduce(held.begin() + (first - heat.begin()), held.begin() + (last - heat.begin()));
    const double mean = sum / static_cast<double>(last - first);
    for (; first != last; ++first) places[first->second] = mean;
  }
}

}  // namespace

std::vector<double> places_of(const std::vector<Evidence::Outcome>& outcomes) {
  std::vector<double> places(outcomes.size());
  std::vector<Heat> heats(1);
  Heat complete;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const Evidence::Outcome& each = outcomes[i];
    places[i] = (static_cast<double>(i) + 0.5) / static_cast<double>(outcomes.size());
    if (each.has_failed() || each.curve.empty()) {
      heats[0].emplace_back(each.score, i);
      continue;
    }
    heats.resize(std::max(heats.size(), each.curve.size()));
    for (std::size_t stage = 0; stage < each.curve.size(); ++stage)
      heats[stage].emplace_back(each.curve[stage], i);
    if (each.is_complete) complete.emplace_back(each.score, i);
  }
  for (Heat& heat : heats) reorder(std::move(heat), places);
  reorder(std::move(complete), places);
  return places;
}

}  // namespace tune
