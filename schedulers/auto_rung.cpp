#include "schedulers/auto_rung.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace tune {
namespace {

constexpr std::int64_t most_rivals = 1000;

double sign(double a, double b) { return (a > b ? 1 : 0) - (a < b ? 1 : 0); }

}  // namespace

const AutoRung::Entry* AutoRung::find(TrialId trial) const {
  const auto found = entries_.find(trial);
  return found == entries_.end() ? nullptr : &found->second;
}

const AutoRung::Entry& AutoRung::add(TrialId trial, std::int64_t iteration, const Rating& rating,
                                     std::uint64_t trace) {
  Entry& entry = entries_[trial] = {.iteration = iteration, .rating = rating, .trace = trace};
  ranking_.set(trial, rating);
  diverged_ += rating.is_finite() ? 0 : 1;
  if (const auto [first, is_new] = originals_.emplace(trace, trial); !is_new)
    entry.original = first->second;
  return entry;
}

void AutoRung::correct(TrialId trial, const Rating& rating) {
  diverged_ -= std::exchange(entries_.at(trial).rating, rating).is_finite() ? 0 : 1;
  diverged_ += rating.is_finite() ? 0 : 1;
  ranking_.set(trial, rating);
}

void AutoRung::hold(TrialId trial) {
  ranking_.move(trial, entries_.at(trial).original ? held_twins : held);
}

void AutoRung::release(TrialId trial) { ranking_.move(trial, not_held); }

void AutoRung::promote(TrialId trial) {
  release(trial);
  if (!std::exchange(entries_.at(trial).is_promoted, true)) ++promoted_;
}

void AutoRung::follow_up(const Entry& entry, const Rating& next_rating,
                         std::int64_t next_iteration) {
  constexpr std::size_t most_pairs = 40;
  constexpr double assumed_trials = 6;
  growth_ = static_cast<double>(next_iteration) / static_cast<double>(entry.iteration);
  followed_.push_back(entry.rating);
  follow_ups_.push_back(next_rating);
  if (followed_.size() > most_pairs) {
    followed_.erase(followed_.begin());
    follow_ups_.erase(follow_ups_.begin());
  }
  const std::vector<double> here = merits_of(followed_);
  const std::vector<double> next = merits_of(follow_ups_);
  double sum = 0;
  for (std::size_t a = 0; a < here.size(); ++a) {
    for (std::size_t b = 0; b < here.size(); ++b)
      sum += sign(here[a], here[b]) * sign(next[a], next[b]);
  }
  // Tau is the sum over count × (count - 1), and weighs count - 1 against the assumption.
  const auto count = static_cast<double>(follow_ups_.size());
  agreement_ =
      ((sum / count) + (assumed_agreement * assumed_trials)) / (count - 1 + assumed_trials);
}

// A trial that is still being saved does not count. It would open a place that a worse one takes.
bool AutoRung::has_place(double share) const {
  const auto trials = promoted_ + diverged_ + ranking_.count(held) + ranking_.count(held_twins);
  return static_cast<double>(promoted_ + 1) <= share * static_cast<double>(trials);
}

std::optional<TrialId> AutoRung::best_held(bool skips_twins) const {
  const Ranking::Order& originals = ranking_.order(held);
  const Ranking::Order& twins = ranking_.order(held_twins);
  if (!skips_twins && !twins.empty() && (originals.empty() || *twins.begin() < *originals.begin()))
    return twins.begin()->second;
  return originals.empty() ? std::nullopt : std::optional(originals.begin()->second);
}

std::int64_t AutoRung::rank_of(TrialId trial, bool skips_twins) const {
  const std::pair own(-ranking_.merit(trial), trial);
  auto latest = entries_ | std::views::reverse | std::views::take(most_rivals);
  return std::ranges::count_if(latest, [&](const auto& rival) {
    return std::pair(-ranking_.merit(rival.first), rival.first) < own &&
           !(skips_twins && rival.second.original);
  });
}

bool AutoRung::is_in_top(TrialId trial, double share, bool skips_twins) const {
  if (skips_twins && entries_.at(trial).original) return false;
  const auto rivals = std::min(std::ssize(entries_), most_rivals) - 1;
  return static_cast<double>(rank_of(trial, skips_twins)) <= share * static_cast<double>(rivals);
}

}  // namespace tune
