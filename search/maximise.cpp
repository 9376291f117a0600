#include "search/maximise.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "search/model_search.hpp"

namespace tune {
namespace {

using Point = Encoding::Point;
using Candidates = std::vector<std::pair<double, Point>>;

// A normal step on about half of the numbers. A choice is drawn anew now and then.
Point near(const Encoding& encoding, Point point, double radius, Random& random) {
  point = encoding.completed(std::move(point), random);
  const double share = std::max(0.5, 2 / static_cast<double>(point.size()));
  for (std::size_t i = 0; i < point.size(); ++i) {
    const Encoding::Dimension& dimension = encoding.dimensions()[i];
    if (!dimension.domain) {
      if (random.uniform() < 0.15) point[i] = static_cast<double>(random.below(dimension.values));
    } else if (random.uniform() < share) {
      const double step = std::max(radius, 0.4 / static_cast<double>(dimension.values));
      point[i] = std::clamp(point[i] + (step * random.normal()), 0.0, 1.0);
    }
  }
  return point;
}

class Climber {
 public:
  Climber(const Acquisition& acquisition, const Encoding& encoding, Random random)
      : acquisition_(&acquisition), encoding_(&encoding), random_(random) {}

  // Rates the points that `draw` gives, and returns the best of them.
  Point best_of(std::size_t count, const std::function<Point(Random&)>& draw) {
    std::vector<Point> points(count);
    std::ranges::generate(points, [&] { return draw(random_); });
    return best_of(std::move(points));
  }

  void climb_from(const Point& start, double stride) {
    const Point top = best_of({start, ascend(start, stride)});
    // Rounding may have spoilt it, and no slope leads to another option.
    std::vector<Point> neighbours = neighbours_of(top);
    if (neighbours.empty()) return;
    neighbours.push_back(top);
    best_of({ascend(best_of(std::move(neighbours)), stride / 2, /*keeps_integers=*/true)});
  }

  Candidates rated() && { return std::move(rated_); }

 private:
  Point best_of(std::vector<Point> points) {
    for (Point& point : points) point = encoding_->snapped(std::move(point));
    const std::vector<double> merits = (*acquisition_)(points);
    for (std::size_t i = 0; i < points.size(); ++i) rated_.emplace_back(merits[i], points[i]);
    return points[static_cast<std::size_t>(std::ranges::max_element(merits) - merits.begin())];
  }

  // Resilient backpropagation on finite differences: each axis has a stride of its own, which grows
  // while the sign of its slope holds.
  Point ascend(Point point, double stride, bool keeps_integers = false) {
    constexpr double nudge = 1e-6;
    constexpr std::size_t most_axes = 16;
    std::vector<std::size_t> axes;
    for (std::size_t i = 0; const Encoding::Dimension& each : encoding_->dimensions()) {
      if (each.domain && !std::isnan(point[i]) && (each.values == countless || !keeps_integers))
        axes.push_back(i);
      ++i;
    }
    while (axes.size() > most_axes)
      axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(random_.below(axes.size())));
    std::vector<double> moves(axes.size(), 0);
    std::pair<double, Point> best{-HUGE_VAL, point};
    for (int step = 0; step < 14 && !axes.empty(); ++step) {
      std::vector<Point> probes(axes.size() + 1, point);
      for (std::size_t k = 0; k < axes.size(); ++k) probes[k][axes[k]] += nudge;
      const std::vector<double> merits = (*acquisition_)(probes);
      if (merits.back() > best.first) best = {merits.back(), point};
      for (std::size_t k = 0; k < axes.size(); ++k) {
        const double slope = merits[k] - merits.back();
        const double growth = slope * moves[k] > 0 ? 1.2 : 0.5;
        moves[k] = std::copysign(step == 0 ? stride : moves[k] * growth, slope);
        point[axes[k]] = std::clamp(point[axes[k]] + moves[k], 0.0, 1.0);
      }
    }
    return best.second;
  }

  // With one integer a step away, or with another option of one choice.
  std::vector<Point> neighbours_of(const Point& point) {
    constexpr std::int64_t most_options = 12;
    std::vector<Point> neighbours;
    for (std::size_t i = 0; i < point.size(); ++i) {
      const Encoding::Dimension& dimension = encoding_->dimensions()[i];
      if (std::isnan(point[i]) || dimension.values == countless) continue;
      const auto add = [&](double value) {
        Point other = point;
        other[i] = value;
        neighbours.push_back(encoding_->completed(std::move(other), random_));
      };
      if (dimension.domain) {
        const double step = 1 / static_cast<double>(dimension.values);
        add(std::max(point[i] - step, 0.0));
        add(std::min(point[i] + step, 1.0));
        continue;
      }
      const auto first = static_cast<std::int64_t>(random_.below(dimension.values));
      for (std::int64_t k = 0; k < std::min(dimension.values, most_options); ++k)
        add(static_cast<double>((first + k) % dimension.values));
    }
    return neighbours;
  }

  const Acquisition* acquisition_;
  const Encoding* encoding_;
  Random random_;
  Candidates rated_;
};

}  // namespace

std::vector<Point> maximise(const Acquisition& acquisition, const Encoding& encoding,
                            std::span<const Point> leaders, Random random) {
  Climber climber(acquisition, encoding, random);
  climber.climb_from(climber.best_of(192, [&](Random& luck) { return encoding.draw(luck); }), 0.05);
  const auto around_a_leader = [&](Random& luck) {
    return near(encoding, leaders[luck.below(leaders.size())], 0.2 * std::pow(0.01, luck.uniform()),
                luck);
  };
  climber.climb_from(climber.best_of(96, around_a_leader), 0.01);
  return best_first(std::move(climber).rated());
}

}  // namespace tune
