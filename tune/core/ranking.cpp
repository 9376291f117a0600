#include "tune/core/ranking.hpp"

#include <vector>

namespace tune {

void Ranking::set(TrialId trial, const Rating& rating, std::size_t group) {
  erase(trial);
  const double merit = rating.is_finite() ? rating.scores[0] : -HUGE_VAL;
  entries_[trial] = {.rating = rating, .group = group, .merit = merit};
  orders_.at(group).emplace(-merit, trial);
  unscalar_ += rating.is_scalar() ? 0 : 1;
  is_stale_ |= unscalar_ > 0;
}

void Ranking::move(TrialId trial, std::size_t group) {
  Entry& entry = entries_.at(trial);
  Order& old = orders_.at(std::exchange(entry.group, group));
  orders_.at(group).insert(old.extract({-entry.merit, trial}));
}

void Ranking::erase(TrialId trial) {
  const auto node = entries_.extract(trial);
  if (!node) return;
  const Entry& entry = node.mapped();
  orders_.at(entry.group).erase({-entry.merit, trial});
  is_stale_ |= unscalar_ > 0;
  unscalar_ -= entry.rating.is_scalar() ? 0 : 1;
}

const Ranking::Order& Ranking::order(std::size_t group) const {
  if (count(group) > 0) refresh();
  return orders_.at(group);
}

double Ranking::merit(TrialId trial) const {
  refresh();
  return entries_.at(trial).merit;
}

void Ranking::refresh() const {
  if (!std::exchange(is_stale_, false)) return;
  std::vector<Rating> ratings;
  ratings.reserve(entries_.size());
  for (const auto& [trial, entry] : entries_) ratings.push_back(entry.rating);
  const std::vector<double> merits = merits_of(ratings);
  for (Order& order : orders_) order.clear();
  for (std::size_t i = 0; const auto& [trial, entry] : entries_) {
    entry.merit = merits[i++];
    orders_.at(entry.group).emplace(-entry.merit, trial);
  }
}

}  // namespace tune
