#include "search/warped_scores.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "search/normal.hpp"

namespace tune {
namespace {

// One way to read the scores. The fit takes the one that explains them better.
struct Reading {
  double knee;
  // The guess for the kernel's.
  double noise;
  // Added to its log likelihood, for each trial. Trials crowd near the best, which alone makes a
  // warp look likelier.
  double favour;
};
constexpr Reading smooth{.knee = 100, .noise = 1e-5, .favour = 0.3};
constexpr Reading rough{.knee = 1, .noise = 3e-3, .favour = 0};

}  // namespace

WarpedScores::Fit WarpedScores::fit(const Sample& scores, const Encoding& encoding) {
  const std::size_t axes = encoding.dimensions().size();
  Fit fit{.knee = rough.knee, .kernel = even_kernel(axes, 0.5, rough.noise)};
  if (scores.targets.empty()) return fit;
  double best = -HUGE_VAL;
  for (const Reading& reading : {smooth, rough}) {
    const WarpedScores warped(scores, reading.knee);
    const auto [inputs, targets] = warped.sample_.thinned(80);
    const auto kernel =
        GaussianProcess::fit(even_kernel(axes, 0.5, reading.noise), 2.5, 20, inputs, targets);
    const double likelihood = GaussianProcess(kernel, inputs, targets).log_likelihood();
    const double merit =
        (likelihood / static_cast<double>(targets.size())) + warped.log_slope_ + reading.favour;
    if (merit <= best) continue;
    best = merit;
    fit = {.knee = reading.knee, .kernel = kernel};
  }
  return fit;
}

WarpedScores::WarpedScores(const Sample& scores, double knee, double pessimism)
    : best_(std::ranges::max(scores.targets)) {
  std::vector<std::size_t> order(scores.targets.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](auto i) { return scores.targets[i]; });
  // Halves cannot overflow.
  std::vector<double> gaps;
  for (const std::size_t i : order) {
    sample_.inputs.push_back(scores.inputs[i]);
    gaps.push_back((best_ / 2) - (scores.targets[i] / 2));
  }
  const double typical = gaps[gaps.size() / 2] > 0 ? gaps[gaps.size() / 2] : gaps.back();
  for (const double gap : gaps) {
    const double target = typical > 0 ? -std::log1p(std::min(gap / typical, 1e6) / knee) : 0;
    sample_.targets.push_back(target);
    log_slope_ += target / static_cast<double>(gaps.size());
  }
  const double mean_depth = -log_slope_;
  const double deviation = sample_.standardise();
  if (deviation == 0) {
    scale_ = std::max(std::abs(best_), 1e-12);
    return;
  }
  scale_ = 2 * typical * knee;
  deviation_ = deviation;
  offset_ = mean_depth + (pessimism * deviation);
  log_slope_ -= std::log(knee * deviation);
  for (double& target : sample_.targets) target += pessimism;
}

double WarpedScores::target_of(double score) const {
  return (offset_ - std::log1p(std::max((best_ - score) / scale_, -1 + 1e-9))) / deviation_;
}

double WarpedScores::score_at(double target) const {
  return best_ - (scale_ * std::expm1(offset_ - (target * deviation_)));
}

// The depth is normal, so this is a put on a log-normal value.
double WarpedScores::expected_excess(GaussianProcess::Prediction prediction, double bound) const {
  const double strike = 1 + ((best_ - bound) / scale_);
  if (strike <= 0) return 0;
  const double depth = offset_ - (prediction.mean * deviation_);
  const double spread = std::max(prediction.deviation, 1e-6) * deviation_;
  const double z = (std::log(strike) - depth) / spread;
  const double paid = std::exp(depth + (spread * spread / 2)) * normal_cdf(z - spread);
  return scale_ * std::max((strike * normal_cdf(z)) - paid, 0.0);
}

}  // namespace tune
