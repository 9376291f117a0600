#include "search/gp.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <optional>
#include <span>

#include "search/gp_sample.hpp"
#include "search/maximise.hpp"

namespace tune {
namespace {

using Point = Encoding::Point;
using Input = GaussianProcess::Input;
using Kernel = GaussianProcess::Kernel;
using Prediction = GaussianProcess::Prediction;

// One way to read the scores. The fit takes the one that explains them better.
struct Reading {
  // Scores that are more than so many median gaps below the best are log-warped.
  double knee;
  // The guess for the kernel's.
  double noise;
  // Added to its log likelihood, for each trial. Trials crowd near the best, which alone makes a
  // warp look likelier.
  double favour;
};
constexpr Reading smooth{.knee = 100, .noise = 1e-5, .favour = 0.3};
constexpr Reading rough{.knee = 1, .noise = 3e-3, .favour = 0};

struct WarpedScores {
  Sample sample;
  // The mean logarithm of the warp's slope, which makes two warps' likelihoods comparable.
  double log_slope = 0;
};

// Of the trials that have not failed.
WarpedScores scores_of(const Encoding& encoding, const Evidence& evidence, double knee) {
  WarpedScores scores;
  std::vector<double> gaps;
  for (const auto& outcome : evidence.outcomes) {
    if (outcome.has_failed()) break;
    scores.sample.inputs.push_back(input_for(encoding, outcome.point));
    gaps.push_back((evidence.outcomes.front().score / 2) - (outcome.score / 2));
  }
  if (gaps.empty()) return scores;
  const double typical = gaps[gaps.size() / 2] > 0 ? gaps[gaps.size() / 2] : gaps.back();
  for (const double gap : gaps) {
    const double target = typical > 0 ? -std::log1p(std::min(gap / typical, 1e6) / knee) : 0;
    scores.sample.targets.push_back(target);
    scores.log_slope += target / static_cast<double>(gaps.size());
  }
  if (const double deviation = scores.sample.standardise(); deviation > 0) {
    scores.log_slope -= std::log(knee * deviation);
    // The trials lean towards good ground, so ground far from all of them is taken to be worse.
    for (double& target : scores.sample.targets) target += 0.7;
  }
  return scores;
}

// 1 for a score and -1 for a failure. It is empty if no trial has failed.
Sample successes_of(const Encoding& encoding, const Evidence& evidence) {
  Sample sample;
  for (const auto* outcomes : {&evidence.outcomes, &evidence.recalled}) {
    for (const auto& outcome : *outcomes) {
      sample.inputs.push_back(input_for(encoding, outcome.point));
      sample.targets.push_back(outcome.has_failed() ? -1 : 1);
    }
  }
  return std::ranges::count(sample.targets, -1) > 0 ? sample : Sample();
}

double log_density(double z) { return -((z * z) + std::log(2 * std::numbers::pi)) / 2; }
double normal_cdf(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

// Far out, these two would be 0 to a double, and give the search no slope.

double log_expected_improvement(Prediction prediction, double best) {
  const double deviation = std::max(prediction.deviation, 1e-12);
  const double z = (prediction.mean - best) / deviation;
  if (z < -10) return std::log(deviation) + log_density(z) - std::log((z * z) + 3);
  return std::log(deviation * (std::exp(log_density(z)) + (z * normal_cdf(z))));
}

double log_chance_above(Prediction prediction, double bound) {
  const double z = (prediction.mean - bound) / std::max(prediction.deviation, 1e-3);
  return z < -10 ? log_density(z) - std::log(-z) : std::log(normal_cdf(z));
}

// Whether a failure is close, and less than twice as far as the nearest success. Close to a cliff
// the process is too smooth to tell, and this halves the way to it.
bool is_nearer_to_failure(const Input& input, const Sample& successes, const Kernel& kernel) {
  // Along the axis that matters most, this much of the range.
  const double close = 0.3 / std::ranges::min(kernel.length_scales);
  std::array nearest{HUGE_VAL, HUGE_VAL};
  for (std::size_t i = 0; const Input& other : successes.inputs) {
    double squares = 0;
    for (std::size_t k = 0; k < input.x.size(); ++k) {
      const double gap = std::min(std::abs(input.x[k] - other.x[k]), 1.0) / kernel.length_scales[k];
      squares += gap * gap;
    }
    double& least = nearest.at(successes.targets[i++] > 0 ? 1 : 0);
    least = std::min(least, squares);
  }
  return nearest[0] < std::min(4 * nearest[1], close * close);
}

struct Fit {
  double knee = rough.knee;
  Kernel of_scores;
  Kernel of_successes;
};

Fit fit_to(const Encoding& encoding, const Evidence& evidence) {
  const auto guess = [axes = encoding.dimensions().size()](double length, double noise) {
    return Kernel{.length_scales = std::vector(axes, length * std::sqrt(axes)), .noise = noise};
  };
  Fit fit{.of_scores = guess(0.5, rough.noise), .of_successes = guess(0.25, 0.02)};
  if (const Sample some = successes_of(encoding, evidence).thinned(64); !some.targets.empty())
    fit.of_successes = GaussianProcess::fit(fit.of_successes, 1, 10, some.inputs, some.targets);
  double best = -HUGE_VAL;
  for (const Reading& reading : {smooth, rough}) {
    const WarpedScores scores = scores_of(encoding, evidence, reading.knee);
    const auto [inputs, targets] = scores.sample.thinned(80);
    if (targets.empty()) break;
    const Kernel kernel = GaussianProcess::fit(guess(0.5, reading.noise), 2.5, 20, inputs, targets);
    const double likelihood = GaussianProcess(kernel, inputs, targets).log_likelihood();
    const double merit =
        (likelihood / static_cast<double>(targets.size())) + scores.log_slope + reading.favour;
    if (merit <= best) continue;
    best = merit;
    fit.knee = reading.knee;
    fit.of_scores = kernel;
  }
  return fit;
}

std::vector<Point> propose(const Fit& fit, const Encoding& encoding, const Evidence& evidence,
                           Random random) {
  const Sample scores = scores_of(encoding, evidence, fit.knee).sample;
  if (scores.targets.empty()) return {};
  // Nothing more is to be learnt where trials are running, or have failed.
  std::vector<Input> taken;
  taken.reserve(evidence.pending.size());
  for (const auto& each : evidence.pending) taken.push_back(input_for(encoding, each.point));
  std::vector<Input> contenders = taken;
  std::vector<Point> leaders;
  for (std::size_t rank = 0; const auto& outcome : evidence.outcomes) {
    if (outcome.has_failed()) {
      taken.push_back(input_for(encoding, outcome.point));
    } else if (rank < 10) {
      contenders.push_back(scores.inputs[rank]);
      if (rank++ < 3) leaders.push_back(outcome.point);
    }
  }
  const auto process =
      GaussianProcess(fit.of_scores, scores.inputs, scores.targets).expecting(taken);
  // The best mean, not the best score, which may be luck.
  const double best = std::ranges::max(process.predict(contenders), {}, &Prediction::mean).mean;
  std::optional<GaussianProcess> success;
  const Sample all = successes_of(encoding, evidence);
  if (!all.targets.empty()) success.emplace(fit.of_successes, all.inputs, all.targets);

  const Acquisition acquisition = [&](std::span<const Point> points) {
    const std::vector<Input> inputs = inputs_for(encoding, points);
    std::vector<double> merits;
    for (const Prediction& prediction : process.predict(inputs))
      merits.push_back(log_expected_improvement(prediction, best));
    if (!success) return merits;
    // Scores often rise right up to a cliff. By the plain chance of success, every other trial
    // would then fall over it.
    const std::vector<Prediction> chances = success->predict(inputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      merits[i] += 6 * log_chance_above(chances[i], 0.4);
      if (is_nearer_to_failure(inputs[i], all, fit.of_successes)) merits[i] -= 1e3;
    }
    return merits;
  };
  return maximise(acquisition, encoding, leaders, random);
}

}  // namespace

Model::Proposer fit_gp_to_scores(const Encoding& encoding, const Evidence& evidence) {
  return std::bind_front(propose, fit_to(encoding, evidence));
}

}  // namespace tune
