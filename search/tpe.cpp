#include "search/tpe.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>

namespace tune {
namespace {

using Point = Encoding::Point;
using Dimension = Encoding::Dimension;

// A mixture of one kernel for each of some points, and of the even distribution.
class Density {
 public:
  struct Centre {
    const Point* point;
    double weight;
  };

  /// `widths` has a kernel's deviation on each numeric axis, and for a choice the chance of leaving
  /// its option for an even draw.
  Density(const Encoding& encoding, std::vector<Centre> centres, std::vector<double> widths,
          double even_weight)
      : dimensions_(&encoding.dimensions()),
        centres_(std::move(centres)),
        widths_(std::move(widths)),
        even_weight_(even_weight),
        total_weight_(even_weight) {
    for (const Centre& centre : centres_) total_weight_ += centre.weight;
  }

  [[nodiscard]] Point draw(Random& random) const {
    double lot = random.uniform() * total_weight_;
    const auto chosen = std::ranges::find_if(
        centres_, [&](const Centre& centre) { return (lot -= centre.weight) < 0; });
    Point point;
    for (std::size_t i = 0; const Dimension& dimension : *dimensions_) {
      const double centre = chosen != centres_.end() ? (*chosen->point)[i] : std::nan("");
      const double width = widths_[i++];
      if (!dimension.domain) {
        const bool stays = !std::isnan(centre) && random.uniform() >= width;
        point.push_back(stays ? centre : static_cast<double>(random.below(dimension.values)));
      } else {
        // Reflected at 0 and 1.
        point.push_back(std::isnan(centre)
                            ? random.uniform()
                            : std::abs(std::remainder(centre + (width * random.normal()), 2)));
      }
    }
    return point;
  }

  /// Over the axes that are active in `point`, relative to the even distribution. What a kernel
  /// loses beyond the bounds is left out, in both densities alike.
  [[nodiscard]] double at(const Point& point) const {
    double sum = even_weight_;
    for (const Centre& centre : centres_) {
      double height = centre.weight;
      double squares = 0;
      for (std::size_t i = 0; i < point.size(); ++i) {
        const double gap = point[i] - (*centre.point)[i];
        if (std::isnan(gap)) continue;
        const Dimension& dimension = (*dimensions_)[i];
        const double width = widths_[i];
        if (dimension.domain) {
          const double sharpness = 1 / width;
          squares += gap * gap * sharpness * sharpness;
          height *= sharpness * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
        } else {
          height *= width + (gap == 0 ? (1 - width) * static_cast<double>(dimension.values) : 0);
        }
      }
      sum += height * std::exp(-squares / 2);
    }
    return sum / total_weight_;
  }

 private:
  const std::vector<Dimension>* dimensions_;
  std::vector<Centre> centres_;
  std::vector<double> widths_;
  double even_weight_;
  double total_weight_;
};

// An axis on which the good trials agree is searched closely, and one on which they do not, widely.
std::vector<double> widths_for(const Encoding& encoding, std::span<const Density::Centre> good,
                               double count) {
  std::vector<double> widths;
  for (std::size_t i = 0; const Dimension& dimension : encoding.dimensions()) {
    double total = 0;
    double sum = 0;
    double squares = 0;
    for (const auto& [point, weight] : good) {
      const double place = (*point)[i];
      if (std::isnan(place)) continue;
      total += weight;
      sum += weight * place;
      squares += weight * place * place;
    }
    ++i;
    const double spread =
        total > 0 ? std::sqrt(std::max((squares / total) - (sum * sum / (total * total)), 0.0))
                  : 0.3;
    const double least = std::max({2 / count, 0.01, 0.5 / static_cast<double>(dimension.values)});
    widths.push_back(dimension.domain ? std::max(0.8 * spread, least) : 0.3);
  }
  return widths;
}

std::vector<Point> propose(const Encoding& encoding, const Evidence& evidence, Random random) {
  constexpr double most_good = 25;
  const auto count = static_cast<double>(evidence.count);
  const double good_count = std::min(std::ceil(0.15 * count), most_good);
  std::vector<Density::Centre> good;
  std::vector<Density::Centre> others;
  const std::vector<double> places = ranks_of(evidence.outcomes);
  for (std::size_t i = 0; i < places.size(); ++i) {
    // By rank, so that the metric's scale and its outliers do not matter. Trials that tie share
    // their mean rank, so a wide plateau is never good.
    const Point* point = &evidence.outcomes[i].point;
    const double rank = ((1 - places[i]) * static_cast<double>(places.size())) + 0.5;
    if (rank < good_count + 0.4 && !evidence.outcomes[i].has_failed()) {
      good.push_back({.point = point, .weight = std::log((good_count + 0.5) / rank)});
    } else {
      others.push_back({.point = point, .weight = 1});
    }
  }
  for (const auto& each : evidence.pending) others.push_back({.point = &each.point, .weight = 1});
  for (const auto& each : evidence.recalled) {
    if (each.has_failed()) others.push_back({.point = &each.point, .weight = 1});
  }

  const std::vector<double> widths = widths_for(encoding, good, count);
  const Density hopeful(encoding, good, widths, /*even_weight=*/0.3);
  const Density tried(encoding, std::move(others), widths, /*even_weight=*/1);
  std::vector<std::pair<double, Point>> candidates(24);
  for (auto& [merit, point] : candidates) {
    point = encoding.snapped(hopeful.draw(random));
    merit = hopeful.at(point) / tried.at(point);
  }
  return best_first(std::move(candidates));
}

}  // namespace

Model tpe_model() {
  return {.fit = [](const Encoding&, const Evidence&) { return propose; },
          .max_trials_fitted = 400};
}

}  // namespace tune
