#include "trainables/rl/episode_scores.hpp"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

namespace tune::rl {
namespace {

Metrics means_of(const std::deque<Episode>& episodes) {
  Episode total;
  // The sum and the count of each, since an episode may lack some.
  std::map<std::string, std::pair<double, double>> own;
  for (const Episode& episode : episodes) {
    total.reward += episode.reward;
    total.steps += episode.steps;
    for (const auto& metric : episode.metrics.items()) {
      own[metric.key()].first += as_number(metric.value()).value();
      ++own[metric.key()].second;
    }
  }
  const auto mean = [&](double sum) {
    return episodes.empty() ? Json() : from_number(sum / static_cast<double>(episodes.size()));
  };
  Metrics means{{"episode_return_mean", mean(total.reward)},
                {"episode_len_mean", mean(static_cast<double>(total.steps))}};
  for (const auto& [name, sum] : own) means.set(name, sum.first / sum.second);
  return means;
}

}  // namespace

Metrics EpisodeScores::summarise(std::span<const Episode> running, std::size_t least) {
  std::int64_t oldest = std::numeric_limits<std::int64_t>::max();
  std::int64_t longest_running = 0;
  for (const Episode& episode : running) {
    oldest = std::min(oldest, episode.began);
    longest_running = std::max(longest_running, episode.steps);
  }
  const std::size_t before = has_means_ ? counted_.size() : 0;
  while (!waiting_.empty() && waiting_.begin()->first < oldest)
    counted_.push_back(waiting_.extract(waiting_.begin()).mapped());

  has_means_ = has_means_ || (counted_.size() >= running.size() &&
                              std::ranges::any_of(counted_, [&](const Episode& episode) {
                                return longest_running <= 2 * episode.steps;
                              }));
  if (!has_means_) return means_of({});
  const std::size_t kept = std::max(least, counted_.size() - before);
  while (counted_.size() > kept) counted_.pop_front();
  return means_of(counted_);
}

void EpisodeScores::restore(std::deque<Episode> counted, const std::deque<Episode>& waiting,
                            bool has_means) {
  counted_ = std::move(counted);
  for (const Episode& episode : waiting) add(episode);
  has_means_ = has_means;
}

std::deque<Episode> EpisodeScores::waiting() const {
  std::deque<Episode> episodes;
  for (const auto& [began, episode] : waiting_) episodes.push_back(episode);
  return episodes;
}

}  // namespace tune::rl
