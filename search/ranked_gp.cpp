#include "search/ranked_gp.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <utility>

#include "search/gp_sample.hpp"

namespace tune {
namespace {

using Point = Encoding::Point;
using Outcome = Evidence::Outcome;
using Input = GaussianProcess::Input;
using Kernel = GaussianProcess::Kernel;

// How much worse the ends of a range are expected to be than its middle. That is little, unless the
// range spans several powers of ten, as few values that work do.
double curvature_of(const Encoding::Dimension& dimension) {
  if (!dimension.domain) return 0;
  const auto* range = std::get_if<RealRange>(&*dimension.domain);
  const double decades = range != nullptr && range->log ? std::log10(range->high / range->low) : 0;
  return 1 + (2 * std::clamp((decades - 2) / 3, 0.0, 1.0));
}

// What is expected before any trial. The trials lean towards good ground, so it is below their
// mean.
double prior_at(const Encoding& encoding, const Input& input) {
  double prior = -0.5;
  for (std::size_t i = 0; const Encoding::Dimension& dimension : encoding.dimensions())
    prior -= curvature_of(dimension) * (std::pow(input.x[i++] - 0.5, 2) - (1.0 / 12));
  return prior;
}

// Less the prior. The logarithm tells the leaders apart, and hardly the rest.
Sample sample_of(const Encoding& encoding, const Evidence& evidence) {
  std::vector<Outcome> outcomes = evidence.outcomes;
  std::ranges::remove_copy_if(evidence.pending, std::back_inserter(outcomes), &Outcome::has_failed);
  std::ranges::copy_if(evidence.recalled, std::back_inserter(outcomes), &Outcome::has_failed);
  Sample sample{.targets = ranks_of(outcomes)};
  for (double& target : sample.targets) target = -std::log(1.02 - target);
  sample.standardise();
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    sample.inputs.push_back(input_for(encoding, outcomes[i].point));
    sample.targets[i] -= prior_at(encoding, sample.inputs[i]);
  }
  return sample;
}

// The share of the better half of the trials whose curves are no copy of a better trial's.
double novelty_of(const std::vector<Outcome>& outcomes) {
  const auto half = std::span(outcomes).first((outcomes.size() + 1) / 2);
  double novel = 0;
  for (auto each = half.begin(); each != half.end(); ++each) {
    const auto is_copied = [&](const Outcome& other) {
      const auto [rest, other_rest] = std::ranges::mismatch(each->curve, other.curve);
      return rest == each->curve.end() || other_rest == other.curve.end();
    };
    if (each->curve.empty() || std::none_of(half.begin(), each, is_copied)) ++novel;
  }
  return novel / static_cast<double>(half.size());
}

std::vector<Point> propose(const Kernel& kernel, const Encoding& encoding, const Evidence& evidence,
                           Random random) {
  const Sample sample = sample_of(encoding, evidence);
  std::vector<Input> unscored;
  for (const Outcome& running : evidence.pending) {
    if (running.has_failed()) unscored.push_back(input_for(encoding, running.point));
  }
  const auto process = GaussianProcess(kernel, sample.inputs, sample.targets).expecting(unscored);

  // The best of more draws, and so of a narrower region, as the evidence grows. But where trials
  // only repeat each other's results, that region is used up, and the search turns random.
  const double most = std::min(40 + (static_cast<double>(evidence.count) / 2), 512.0);
  const double reach = std::clamp((novelty_of(evidence.outcomes) - 0.5) / 0.2, 0.0, 1.0);
  std::vector<Point> points(static_cast<std::size_t>(std::pow(most, reach) + random.uniform()));
  std::ranges::generate(points, [&] { return encoding.snapped(encoding.draw(random)); });
  const std::vector<Input> inputs = inputs_for(encoding, points);
  std::vector<std::pair<double, Point>> candidates;
  for (std::size_t i = 0; const auto& [mean, deviation] : process.predict(inputs)) {
    candidates.emplace_back(prior_at(encoding, inputs[i]) + mean + deviation, std::move(points[i]));
    ++i;
  }
  return best_first(std::move(candidates));
}

}  // namespace

Model::Proposer fit_gp_to_ranks(const Encoding& encoding, const Evidence& evidence) {
  Kernel guess{.noise = 0.3};
  const double length = 0.3 * std::sqrt(encoding.dimensions().size());
  for (const Encoding::Dimension& dimension : encoding.dimensions())
    guess.length_scales.push_back(dimension.domain ? length : 1.5);
  // Places are noisy, so the kernel stays near its guess.
  const Sample some = sample_of(encoding, evidence).thinned(128);
  return std::bind_front(propose, GaussianProcess::fit(guess, 0.7, 8, some.inputs, some.targets));
}

}  // namespace tune
