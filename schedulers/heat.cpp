#include "schedulers/heat.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "schedulers/ranking.hpp"

namespace tune {
namespace {

constexpr std::int64_t most_rivals = 1000;

double sign(double a, double b) { return (a > b ? 1 : 0) - (a < b ? 1 : 0); }

}  // namespace

const Heat::Entry* Heat::find(TrialId trial) const {
  const auto found = entries_.find(trial);
  return found == entries_.end() ? nullptr : &found->second;
}

const Heat::Entry& Heat::add(TrialId trial, std::int64_t iteration, double score,
                             std::uint64_t trace) {
  Entry& entry = entries_[trial] = {.iteration = iteration, .trace = trace};
  correct(trial, score);
  if (const auto [first, is_new] = originals_.emplace(trace, trial); !is_new)
    entry.original = first->second;
  return entry;
}

void Heat::correct(TrialId trial, double score) {
  diverged_ -= std::isnan(std::exchange(entries_.at(trial).score, score)) ? 1 : 0;
  diverged_ += std::isnan(score) ? 1 : 0;
}

void Heat::hold(TrialId trial) {
  const Entry& entry = entries_.at(trial);
  queue_for(entry).emplace(-entry.score, trial);
}

void Heat::release(TrialId trial) {
  const Entry& entry = entries_.at(trial);
  queue_for(entry).erase({-entry.score, trial});
}

void Heat::promote(TrialId trial) {
  release(trial);
  if (!std::exchange(entries_.at(trial).is_promoted, true)) ++promoted_;
}

void Heat::follow_up(const Entry& entry, double next_score, std::int64_t next_iteration) {
  constexpr std::size_t most_pairs = 40;
  constexpr double assumed_trials = 6;
  growth_ = static_cast<double>(next_iteration) / static_cast<double>(entry.iteration);
  follow_ups_.emplace_back(entry.score, rank_value(next_score));
  if (follow_ups_.size() > most_pairs) follow_ups_.pop_front();
  double sum = 0;
  for (const auto& a : follow_ups_) {
    for (const auto& b : follow_ups_) sum += sign(a.first, b.first) * sign(a.second, b.second);
  }
  // Tau is the sum over count × (count - 1), and weighs count - 1 against the assumption.
  const auto count = static_cast<double>(follow_ups_.size());
  agreement_ =
      ((sum / count) + (assumed_agreement * assumed_trials)) / (count - 1 + assumed_trials);
}

// A trial that is still being saved does not count. It would open a place that a worse one takes.
bool Heat::has_place(double share) const {
  const auto trials = promoted_ + diverged_ + std::ssize(held_) + std::ssize(held_twins_);
  return static_cast<double>(promoted_ + 1) <= share * static_cast<double>(trials);
}

std::optional<TrialId> Heat::best_held(bool skips_twins) const {
  if (!skips_twins && !held_twins_.empty() &&
      (held_.empty() || *held_twins_.begin() < *held_.begin()))
    return held_twins_.begin()->second;
  return held_.empty() ? std::nullopt : std::optional(held_.begin()->second);
}

std::int64_t Heat::rank_of(TrialId trial, bool skips_twins) const {
  const std::pair own(-entries_.at(trial).score, trial);
  auto latest = entries_ | std::views::reverse | std::views::take(most_rivals);
  return std::ranges::count_if(latest, [&](const auto& rival) {
    return std::pair(-rival.second.score, rival.first) < own &&
           !(skips_twins && rival.second.original);
  });
}

bool Heat::is_in_top(TrialId trial, double share, bool skips_twins) const {
  if (skips_twins && entries_.at(trial).original) return false;
  const auto rivals = std::min(std::ssize(entries_), most_rivals) - 1;
  return static_cast<double>(rank_of(trial, skips_twins)) <= share * static_cast<double>(rivals);
}

}  // namespace tune
