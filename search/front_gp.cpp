#include "search/front_gp.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <utility>

#include "search/failure_model.hpp"
#include "search/maximise.hpp"
#include "search/non_dominated_boxes.hpp"
#include "search/normal.hpp"
#include "search/warped_scores.hpp"
#include "tune/core/pareto.hpp"

namespace tune {
namespace {

using Point = Encoding::Point;
using Input = GaussianProcess::Input;
using Prediction = GaussianProcess::Prediction;

// The trials that have not failed: a sample for each objective, and then one for each constraint.
std::vector<Sample> samples_of(const Encoding& encoding, const Evidence& evidence) {
  std::vector<Sample> samples;
  for (const auto& outcome : evidence.outcomes) {
    if (outcome.has_failed()) break;
    std::vector<double> values = outcome.slacks;
    values.insert(values.begin(), outcome.rating.scores.begin(),
                  outcome.rating.scores.begin() + outcome.rating.objectives);
    samples.resize(values.size());
    for (std::size_t k = 0; k < values.size(); ++k) {
      samples[k].inputs.push_back(input_for(encoding, outcome.point));
      samples[k].targets.push_back(values[k]);
    }
  }
  return samples;
}

struct Fit {
  std::vector<WarpedScores::Fit> of_samples;
  GaussianProcess::Kernel of_failures;
};

struct Surrogate {
  Surrogate(const Sample& sample, const WarpedScores::Fit& fit, std::span<const Input> taken)
      : scores(sample, fit.knee, /*pessimism=*/0),
        process(GaussianProcess(fit.kernel, scores.sample().inputs, scores.sample().targets)
                    .expecting(taken)) {}

  WarpedScores scores;
  GaussianProcess process;
};

// The user's own reference point is not known. Most proposals fill in the front as it is, and some
// look far beyond its ends.
Rating::Scores reference_for(std::span<const Rating::Scores> front, std::span<const Sample> samples,
                             Random random) {
  const bool looks_far = random.uniform() < 0.25;
  Rating::Scores reference{};
  for (std::size_t k = 0; k < samples.size(); ++k) {
    std::vector<double> all = samples[k].targets;
    std::ranges::sort(all);
    double worst = all.back();
    double best = all.front();
    for (const Rating::Scores& point : front) {
      worst = std::min(worst, point.at(k));
      best = std::max(best, point.at(k));
    }
    const double usual = all.back() - all[all.size() / 4];
    const double extent = looks_far || best <= worst ? std::max(best - worst, usual) : best - worst;
    const double least = (1e-9 * std::abs(worst)) + 1e-50;
    reference.at(k) = worst - std::max((looks_far ? 1 : 0.1) * extent, least);
  }
  return reference;
}

// Those of the outcomes, and then those that are expected of the running trials.
std::vector<Rating> ratings_with(std::span<const Input> running,
                                 const std::vector<Surrogate>& surrogates,
                                 const Evidence& evidence) {
  std::vector<Rating> ratings;
  std::ranges::transform(evidence.outcomes, std::back_inserter(ratings),
                         &Evidence::Outcome::rating);
  const std::size_t objectives = ratings.front().objectives;
  ratings.resize(ratings.size() + running.size(), {.scores = {}, .objectives = objectives});
  for (std::size_t k = 0; k < surrogates.size() && !running.empty(); ++k) {
    auto rating = ratings.end() - std::ssize(running);
    for (const Prediction& each : surrogates[k].process.predict(running)) {
      const double mean = surrogates[k].scores.score_at(each.mean);
      if (k < objectives) {
        rating->scores.at(k) = mean;
      } else {
        rating->violation += std::max(-mean, 0.0);
      }
      ++rating;
    }
  }
  return ratings;
}

std::vector<Point> propose(const Fit& fit, const Encoding& encoding, const Evidence& evidence,
                           Random random) {
  const std::vector<Sample> samples = samples_of(encoding, evidence);
  if (samples.empty() || fit.of_samples.empty()) return {};
  const std::size_t objectives = evidence.outcomes.front().rating.objectives;
  // Nothing more is to be learnt where trials are running, or have failed.
  std::vector<Input> running;
  running.reserve(evidence.pending.size());
  for (const auto& each : evidence.pending) running.push_back(input_for(encoding, each.point));
  std::vector<Input> taken = running;
  for (const auto& each : evidence.outcomes) {
    if (each.has_failed()) taken.push_back(input_for(encoding, each.point));
  }
  std::vector<Surrogate> surrogates;
  surrogates.reserve(samples.size());
  for (std::size_t k = 0; k < samples.size(); ++k)
    surrogates.emplace_back(samples[k], fit.of_samples[k], taken);

  const std::vector<Rating> ratings = ratings_with(running, surrogates, evidence);
  // The boxes multiply with the objectives.
  const std::size_t longest = objectives <= 2 ? 128 : 160 / (objectives * (objectives - 2));
  std::vector<Rating::Scores> front;
  std::vector<Point> leaders;
  for (const std::size_t i : spread_out(front_of(ratings), ratings, longest)) {
    if (!ratings[i].is_feasible()) break;
    front.push_back(ratings[i].scores);
    if (i < evidence.outcomes.size()) leaders.push_back(evidence.outcomes[i].point);
  }
  if (leaders.empty()) leaders.push_back(evidence.outcomes.front().point);
  const NonDominatedBoxes uncovered(
      front, reference_for(front, std::span(samples).first(objectives), random.split("reference")),
      objectives);
  const FailureModel failures(fit.of_failures, encoding, evidence);

  const Acquisition acquisition = [&](std::span<const Point> points) {
    const std::vector<Input> inputs = inputs_for(encoding, points);
    std::vector<std::vector<Prediction>> predictions;
    predictions.reserve(surrogates.size());
    for (const Surrogate& each : surrogates) predictions.push_back(each.process.predict(inputs));
    std::vector<double> merits(points.size());
    for (std::size_t i = 0; i < points.size(); ++i) {
      const auto excess = [&](std::size_t k, double bound) {
        return surrogates[k].scores.expected_excess(predictions[k][i], bound);
      };
      // Until a trial meets the constraints, only they count.
      if (!front.empty()) merits[i] = std::log(std::max(1e-300, uncovered.expected_gain(excess)));
      for (std::size_t k = objectives; k < surrogates.size(); ++k)
        merits[i] += log_chance_above(predictions[k][i], surrogates[k].scores.target_of(0));
    }
    failures.penalise(inputs, merits);
    return merits;
  };
  return maximise(acquisition, encoding, leaders, random);
}

}  // namespace

Model::Proposer fit_gp_to_front(const Encoding& encoding, const Evidence& evidence) {
  Fit fit{.of_failures = FailureModel::fit(encoding, evidence)};
  for (const Sample& sample : samples_of(encoding, evidence))
    fit.of_samples.push_back(WarpedScores::fit(sample, encoding));
  return std::bind_front(propose, std::move(fit));
}

}  // namespace tune
