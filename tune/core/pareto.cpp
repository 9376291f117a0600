#include "tune/core/pareto.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace tune {
namespace {

using Indices = std::vector<std::size_t>;
using Scores = Rating::Scores;

Indices finite_in_order(std::span<const Rating> ratings) {
  Indices order;
  for (std::size_t i = 0; i < ratings.size(); ++i) {
    if (ratings[i].is_finite()) order.push_back(i);
  }
  std::ranges::stable_sort(order, [&](auto a, auto b) { return ratings[a].precedes(ratings[b]); });
  return order;
}

// `rating` precedes none of the front. With two objectives, the last one then decides.
bool is_dominated(const Rating& rating, const Indices& front, std::span<const Rating> ratings) {
  const std::size_t rivals = rating.objectives <= 2 ? 1 : front.size();
  return std::ranges::any_of(front | std::views::reverse | std::views::take(rivals),
                             [&](std::size_t each) { return ratings[each].dominates(rating); });
}

// Each objective from 0 to 1, so that its unit does not matter. Halves cannot overflow.
std::vector<Scores> normalised(const Indices& front, std::span<const Rating> ratings) {
  std::vector<Scores> points(front.size());
  for (std::size_t k = 0; k < most_objectives; ++k) {
    const auto half = [&](std::size_t each) { return ratings[each].scores.at(k) / 2; };
    const auto [low, high] = std::ranges::minmax(front | std::views::transform(half));
    for (std::size_t i = 0; i < front.size() && high > low; ++i)
      points[i].at(k) = (half(front[i]) - low) / (high - low);
  }
  return points;
}

double squared_distance(const Scores& a, const Scores& b) {
  double squares = 0;
  for (std::size_t k = 0; k < most_objectives; ++k) squares += (a[k] - b[k]) * (a[k] - b[k]);
  return squares;
}

// The places in the front of the best in each objective, each once.
Indices ends_of(const Indices& front, std::span<const Rating> ratings) {
  Indices ends;
  for (std::size_t k = 0; k < ratings[front.front()].objectives; ++k) {
    const auto score = [&](std::size_t each) { return ratings[each].scores.at(k); };
    const std::size_t end = std::ranges::max_element(front, {}, score) - front.begin();
    if (std::ranges::count(ends, end) == 0) ends.push_back(end);
  }
  return ends;
}

bool covers(const Scores& a, const Scores& b, std::size_t objectives) {
  return std::equal(a.begin(), a.begin() + objectives, b.begin(), std::greater_equal());
}

}  // namespace

Indices front_of(std::span<const Rating> ratings) {
  Indices front;
  for (const std::size_t i : finite_in_order(ratings)) {
    if (!is_dominated(ratings[i], front, ratings)) front.push_back(i);
  }
  return front;
}

// Whatever one front dominates, those before it do too, so a binary search finds a rating's own.
std::vector<Indices> fronts_of(std::span<const Rating> ratings) {
  std::vector<Indices> fronts;
  for (const std::size_t i : finite_in_order(ratings)) {
    const auto own = std::ranges::partition_point(
        fronts, [&](const Indices& front) { return is_dominated(ratings[i], front, ratings); });
    (own == fronts.end() ? fronts.emplace_back() : *own).push_back(i);
  }
  return fronts;
}

Indices spread_out(Indices front, std::span<const Rating> ratings, std::size_t count) {
  count = std::min(count, front.size());
  if (front.size() <= 2 || ratings[front.front()] == ratings[front.back()]) {
    front.resize(count);
    return front;
  }
  const std::vector<Scores> points = normalised(front, ratings);
  // To the nearest that has been taken. It is -1 for those themselves.
  std::vector<double> distances(front.size(), HUGE_VAL);
  const Indices ends = ends_of(front, ratings);
  Indices spread;
  while (spread.size() < count) {
    const std::size_t next = spread.size() < ends.size()
                                 ? ends[spread.size()]
                                 : std::ranges::max_element(distances) - distances.begin();
    spread.push_back(front[next]);
    distances[next] = -1;
    for (std::size_t i = 0; i < front.size(); ++i)
      distances[i] = std::min(distances[i], squared_distance(points[i], points[next]));
  }
  return spread;
}

std::vector<double> merits_of(std::span<const Rating> ratings) {
  std::vector<double> merits(ratings.size(), -HUGE_VAL);
  if (std::ranges::all_of(ratings, &Rating::is_scalar)) {
    for (std::size_t i = 0; i < ratings.size(); ++i) {
      if (ratings[i].is_finite()) merits[i] = ratings[i].scores[0];
    }
    return merits;
  }
  double merit = 0;
  const auto are_equal = [&](std::size_t a, std::size_t b) { return ratings[a] == ratings[b]; };
  for (const Indices& front : fronts_of(ratings)) {
    Indices distinct;
    std::ranges::unique_copy(front, std::back_inserter(distinct), are_equal);
    // The ends tie, so that no objective goes before another. Spreading takes quadratic time, so
    // the rest of a long front ties too.
    constexpr std::size_t most_spread = 128;
    const std::size_t ends = ends_of(distinct, ratings).size();
    const Indices spread = spread_out(distinct, ratings, most_spread);
    for (const std::size_t i : distinct)
      merits[i] = merit - static_cast<double>(spread.size() - ends) - 1;
    for (std::size_t place = 0; const std::size_t i : spread)
      merits[i] = ++place > ends ? --merit : merit;
    merit -= distinct.size() > spread.size() ? 2 : 1;
    for (std::size_t i = 1; i < front.size(); ++i) {
      if (are_equal(front[i - 1], front[i])) merits[front[i]] = merits[front[i - 1]];
    }
  }
  return merits;
}

// In falling order of the last objective, each point adds a slab: its height, times what it adds in
// the other objectives to those before it (While, Bradstreet and Barone 2012).
double hypervolume(std::vector<Scores> points, const Scores& reference, std::size_t objectives) {
  if (objectives == 0) return points.empty() ? 0 : 1;
  const std::size_t last = objectives - 1;
  std::ranges::sort(points, std::greater(), [&](const Scores& each) { return each.at(last); });
  double volume = 0;
  std::vector<Scores> above;
  for (const Scores& point : points) {
    const double height = point.at(last) - reference.at(last);
    if (height <= 0) break;
    if (std::ranges::any_of(above, [&](const Scores& each) { return covers(each, point, last); }))
      continue;
    volume += height * added_hypervolume(point, above, reference, last);
    std::erase_if(above, [&](const Scores& each) { return covers(point, each, last); });
    above.push_back(point);
  }
  return volume;
}

double added_hypervolume(const Scores& point, std::span<const Scores> points,
                         const Scores& reference, std::size_t objectives) {
  double box = 1;
  std::vector<Scores> within(points.begin(), points.end());
  for (std::size_t k = 0; k < objectives; ++k) {
    box *= std::max(point.at(k) - reference.at(k), 0.0);
    for (Scores& each : within) each.at(k) = std::min(each.at(k), point.at(k));
  }
  return box > 0 ? std::max(box - hypervolume(std::move(within), reference, objectives), 0.0) : 0;
}

}  // namespace tune
