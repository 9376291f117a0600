#include "search/gp.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>

#include "search/gp_input.hpp"

namespace tune {
namespace {

using Point = Encoding::Point;
using Input = GaussianProcess::Input;
using Candidates = std::vector<std::pair<double, Point>>;

// Standardised, with the worst drawn in: one diverged loss would otherwise flatten all the rest.
std::vector<double> targets_for(const std::vector<Evidence::Outcome>& outcomes) {
  std::vector<double> finite;
  for (const auto& outcome : outcomes) {
    if (std::isfinite(outcome.score)) finite.push_back(outcome.score / 2);
  }
  if (finite.empty()) finite.push_back(0);
  const double best = finite.front();
  const double typical = best - finite[finite.size() / 2] > 0 ? best - finite[finite.size() / 2]
                                                              : best - finite.back();
  const auto warp = [&](double half) {
    return typical > 0 ? -std::log1p(std::min((best - half) / typical, 1e6)) : 0;
  };
  std::vector<double> targets;
  targets.reserve(outcomes.size());
  for (const auto& outcome : outcomes) {
    targets.push_back(outcome.score > -HUGE_VAL ? warp(std::min(outcome.score / 2, best))
                                                : warp(finite.back()) - 0.5);
  }
  targets = standardised(std::move(targets));
  // The trials lean towards good ground, so ground far from all of them is taken to be worse.
  constexpr double lean = 0.7;
  if (targets.front() == targets.back()) return targets;
  for (double& target : targets) target += lean;
  return targets;
}

// Far below the best, the improvement itself is 0 to a double, and would give the search no slope.
double log_expected_improvement(GaussianProcess::Prediction prediction, double best) {
  const double deviation = std::max(prediction.deviation, 1e-12);
  const double z = (prediction.mean - best) / deviation;
  const double log_density = (-z * z / 2) - (std::log(2 * std::numbers::pi) / 2);
  if (z < -10) return std::log(deviation) + log_density - std::log((z * z) + 3);
  return std::log(deviation *
                  (std::exp(log_density) + (z * std::erfc(-z / std::numbers::sqrt2) / 2)));
}

// A normal step on about half of the numbers; a choice is drawn anew now and then.
Point near(const Encoding& encoding, Point point, double radius, Random& random) {
  const double share = std::max(0.5, 2 / static_cast<double>(point.size()));
  for (std::size_t i = 0; i < point.size(); ++i) {
    const Encoding::Dimension& dimension = encoding.dimensions()[i];
    if (!dimension.domain) {
      if (std::isnan(point[i]) || random.uniform() < 0.15)
        point[i] = static_cast<double>(random.below(dimension.values));
    } else if (std::isnan(point[i])) {
      point[i] = random.uniform();
    } else if (random.uniform() < share) {
      const double step = std::max(radius, 0.4 / static_cast<double>(dimension.values));
      point[i] = std::clamp(point[i] + (step * random.normal()), 0.0, 1.0);
    }
  }
  return point;
}

GaussianProcess fit_to(const Encoding& encoding, const Evidence& evidence,
                       std::vector<Input>& inputs) {
  constexpr std::size_t most_fitted = 100;
  const std::vector<double> targets = targets_for(evidence.outcomes);
  std::vector<Input> some_inputs;
  std::vector<double> some_targets;
  const std::size_t stride = (targets.size() + most_fitted - 1) / most_fitted;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    inputs.push_back(input_for(encoding, evidence.outcomes[i].point));
    if (i % stride != 0) continue;
    some_inputs.push_back(inputs.back());
    some_targets.push_back(targets[i]);
  }
  const auto axes = encoding.dimensions().size();
  const GaussianProcess::Kernel guess{.length_scales = std::vector(axes, 0.25 * std::sqrt(axes)),
                                      .time_scale = 1,
                                      .variance = 1,
                                      .noise = 1e-3};
  return {GaussianProcess::fit(guess, 1.5, 20, some_inputs, some_targets), inputs, targets};
}

std::vector<Point> propose(const Encoding& encoding, const Evidence& evidence, Random random) {
  std::vector<Input> tried;
  const GaussianProcess known = fit_to(encoding, evidence, tried);
  std::vector<Input> pending;
  pending.reserve(evidence.pending.size());
  for (const auto& each : evidence.pending) pending.push_back(input_for(encoding, each.point));
  const GaussianProcess process = known.expecting(pending);
  // The best mean, not the best score, which may be luck.
  tried.resize(std::min<std::size_t>(tried.size(), 10));
  tried.insert(tried.end(), pending.begin(), pending.end());
  const double best =
      std::ranges::max(process.predict(tried), {}, &GaussianProcess::Prediction::mean).mean;

  const auto rate = [&](std::size_t count, const auto& draw) {
    Candidates candidates(count);
    std::vector<Input> inputs;
    for (auto& candidate : candidates)
      inputs.push_back(input_for(encoding, candidate.second = encoding.snapped(draw())));
    for (std::size_t i = 0; const auto& prediction : process.predict(inputs))
      candidates[i++].first = log_expected_improvement(prediction, best);
    return candidates;
  };
  const auto leader = [](const Candidates& among) {
    return std::ranges::max(among, {}, &Candidates::value_type::first);
  };
  // Climbs from the best of the whole cube, and from the best around the best trials.
  Candidates all;
  for (const bool is_local : {false, true}) {
    Candidates found = rate(is_local ? 128 : 256, [&] {
      if (is_local) {
        const auto& outcome =
            evidence.outcomes[random.below(std::min<std::size_t>(evidence.outcomes.size(), 3))];
        return near(encoding, outcome.point, 0.2 * std::pow(0.02, random.uniform()), random);
      }
      return encoding.draw(random);
    });
    for (int round = 0; round < 14; ++round) {
      const Point centre = leader(found).second;
      const double radius = 0.15 * std::pow(0.7, round);
      std::ranges::move(rate(20, [&] { return near(encoding, centre, radius, random); }),
                        std::back_inserter(found));
    }
    std::ranges::move(found, std::back_inserter(all));
  }
  return best_first(std::move(all));
}

}  // namespace

Model gp_model() { return {.propose = propose, .most_outcomes = 250}; }

}  // namespace tune
