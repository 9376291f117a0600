#include "search/warm_start.hpp"

#include <algorithm>
#include <cmath>

namespace tune {
namespace {

using Point = Encoding::Point;
using Outcome = Evidence::Outcome;

// Squared, over the coordinates that both have.
double distance(const Point& a, const Point& b) {
  double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double gap = a[i] - b[i];
    if (!std::isnan(gap)) squares += std::min(gap * gap, 1.0);
  }
  return squares;
}

// A value beyond a range is encoded as its end. A failure out there says nothing about that.
bool is_at_an_end(const Point& point, const Encoding& encoding) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (encoding.dimensions()[i].domain && (point[i] == 0 || point[i] == 1)) return true;
  }
  return false;
}

}  // namespace

void WarmStart::add(const ExperimentRecalled& fact, const Encoding& encoding) {
  constexpr std::size_t best = 30;
  constexpr std::size_t others = 60;
  std::vector<Outcome>& outcomes = experiments_[fact.source] = {};
  const std::size_t stride = 1 + (fact.configs.size() / (best + others));
  for (std::size_t i = 0; i < fact.configs.size(); i += i < best ? 1 : stride) {
    const Point point = encoding.encode(fact.configs[i].json());
    if (i < fact.shortfalls.size()) {
      outcomes.push_back({.point = point, .score = -fact.shortfalls[i]});
    } else if (!is_at_an_end(point, encoding)) {
      outcomes.push_back({.point = point});
    }
  }
}

std::vector<Point> WarmStart::leaders() const {
  constexpr std::size_t fewest = 3;
  constexpr double alike = 0.05 * 0.05;
  std::vector<Point> leaders;
  for (std::size_t round = 0; round < fewest && leaders.size() < fewest; ++round) {
    for (const auto& [source, outcomes] : experiments_) {
      const auto next = std::ranges::find_if(outcomes, [&](const Outcome& each) {
        return std::ranges::none_of(
            leaders, [&](const Point& leader) { return distance(leader, each.point) < alike; });
      });
      if (next != outcomes.end() && !next->has_failed()) leaders.push_back(next->point);
    }
  }
  return leaders;
}

std::vector<Outcome> WarmStart::outcomes() const {
  std::vector<Outcome> sample;
  for (const auto& [source, outcomes] : experiments_) {
    for (std::size_t i = 0; i < outcomes.size(); i += experiments_.size())
      sample.push_back(outcomes[outcomes.size() - 1 - i]);
  }
  if (std::ranges::none_of(sample, &Outcome::has_failed)) sample.clear();
  return sample;
}

bool WarmStart::is_near_failure(const Point& point) const {
  return std::ranges::any_of(experiments_, [&](const auto& entry) {
    const auto nearest = std::ranges::min_element(
        entry.second, {}, [&](const Outcome& each) { return distance(each.point, point); });
    return nearest != entry.second.end() && nearest->has_failed();
  });
}

}  // namespace tune
