#include "search/gp.hpp"

#include <algorithm>
#include <functional>
#include <span>

#include "search/failure_model.hpp"
#include "search/maximise.hpp"
#include "search/normal.hpp"
#include "search/warped_scores.hpp"

namespace tune {
namespace {

using Point = Encoding::Point;
using Input = GaussianProcess::Input;
using Kernel = GaussianProcess::Kernel;
using Prediction = GaussianProcess::Prediction;

// Of the trials that have not failed.
Sample scores_of(const Encoding& encoding, const Evidence& evidence) {
  Sample scores;
  for (const auto& outcome : evidence.outcomes) {
    if (outcome.has_failed()) break;
    scores.inputs.push_back(input_for(encoding, outcome.point));
    scores.targets.push_back(outcome.score);
  }
  return scores;
}

struct Fit {
  WarpedScores::Fit of_scores;
  Kernel of_failures;
};

std::vector<Point> propose(const Fit& fit, const Encoding& encoding, const Evidence& evidence,
                           Random random) {
  const Sample plain = scores_of(encoding, evidence);
  if (plain.targets.empty()) return {};
  const Sample scores = WarpedScores(plain, fit.of_scores.knee).sample();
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
      GaussianProcess(fit.of_scores.kernel, scores.inputs, scores.targets).expecting(taken);
  // The best mean, not the best score, which may be luck.
  const double best = std::ranges::max(process.predict(contenders), {}, &Prediction::mean).mean;
  const FailureModel failures(fit.of_failures, encoding, evidence);

  const Acquisition acquisition = [&](std::span<const Point> points) {
    const std::vector<Input> inputs = inputs_for(encoding, points);
    std::vector<double> merits;
    for (const Prediction& prediction : process.predict(inputs))
      merits.push_back(log_expected_improvement(prediction, best));
    failures.penalise(inputs, merits);
    return merits;
  };
  return maximise(acquisition, encoding, leaders, random);
}

}  // namespace

Model::Proposer fit_gp_to_scores(const Encoding& encoding, const Evidence& evidence) {
  return std::bind_front(
      propose, Fit{.of_scores = WarpedScores::fit(scores_of(encoding, evidence), encoding),
                   .of_failures = FailureModel::fit(encoding, evidence)});
}

}  // namespace tune
