#include "tune/controller/leaderboard.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "tune/core/pareto.hpp"

namespace tune {

bool Leaderboard::Entry::operator<(const Entry& rival) const {
  if (is_demoted != rival.is_demoted) return rival.is_demoted;
  return rating == rival.rating ? name < rival.name : rating.precedes(rival.rating);
}

// Whether it keeps `rival` off the front.
bool Leaderboard::Entry::shuts_out(const Entry& rival) const {
  if (is_demoted != rival.is_demoted) return rival.is_demoted;
  return rating.dominates(rival.rating) ||
         (rating == rival.rating && name.trial == rival.name.trial && name < rival.name);
}

std::vector<CheckpointName> Leaderboard::add(CheckpointName name, const Rating& rating,
                                             bool is_demoted) {
  std::vector<CheckpointName> out = remove(name);
  const Entry entry{.name = name, .rating = rating, .is_demoted = is_demoted};
  entries_[name] = entry;
  ranking_.insert(entry);
  if (!is_out_of_reach(entry)) std::ranges::copy(refresh(), std::back_inserter(out));
  if (!keeps(name)) out.push_back(name);
  return out;
}

std::vector<CheckpointName> Leaderboard::remove(CheckpointName name) {
  const auto node = entries_.extract(name);
  if (!node) return {};
  ranking_.erase(node.mapped());
  if (std::ranges::count(leaders_, name, &Entry::name) == 0) return {};
  std::erase(kept_, name);
  return refresh();
}

bool Leaderboard::admits(CheckpointName name, const Rating& rating) const {
  const Entry entry{.name = name, .rating = rating};
  if (is_out_of_reach(entry)) return false;
  if (rating.objectives == 1) return true;
  const auto loses_its_place = [&](const Entry& each) {
    return entry.shuts_out(each) && keeps(each.name);
  };
  if (std::ranges::any_of(leaders_, loses_its_place)) return true;
  std::vector<Entry> front = leaders_;
  std::erase_if(front, [&](const Entry& each) { return entry.shuts_out(each); });
  front.insert(std::ranges::lower_bound(front, entry, std::less()), entry);
  return std::ranges::count(places_among(front), name) > 0;
}

bool Leaderboard::keeps(CheckpointName name) const {
  return std::ranges::binary_search(kept_, name);
}

bool Leaderboard::is_out_of_reach(const Entry& entry) const {
  if (places_ == 0) return true;
  if (entry.rating.objectives == 1) return leaders_.size() == places_ && leaders_.back() < entry;
  return std::ranges::any_of(leaders_, [&](const Entry& each) { return each.shuts_out(entry); });
}

std::vector<CheckpointName> Leaderboard::places_among(const std::vector<Entry>& leaders) const {
  std::vector<std::size_t> chosen(leaders.size());
  std::iota(chosen.begin(), chosen.end(), 0);
  if (leaders.size() > places_) {
    std::vector<Rating> ratings;
    std::ranges::transform(leaders, std::back_inserter(ratings), &Entry::rating);
    chosen = spread_out(std::move(chosen), ratings, places_);
  }
  std::vector<CheckpointName> names;
  names.reserve(chosen.size());
  for (const std::size_t i : chosen) names.push_back(leaders[i].name);
  return names;
}

std::vector<CheckpointName> Leaderboard::refresh() {
  leaders_.clear();
  for (const Entry& entry : ranking_) {
    if (!is_out_of_reach(entry)) {
      leaders_.push_back(entry);
    } else if (entry.rating.objectives == 1) {
      break;
    }
  }
  std::vector<CheckpointName> out = std::exchange(kept_, places_among(leaders_));
  std::ranges::sort(kept_);
  std::erase_if(out, [&](CheckpointName name) { return keeps(name); });
  return out;
}

}  // namespace tune
