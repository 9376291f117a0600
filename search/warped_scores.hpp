#pragma once

#include "search/gp_sample.hpp"

namespace tune {

/// Scores as the targets of a Gaussian process. Poor scores are log-warped, so that one diverged
/// trial does not flatten the model.
class WarpedScores {
 public:
  struct Fit {
    /// Scores that are more than so many median gaps below the best are log-warped.
    double knee = 1;
    GaussianProcess::Kernel kernel;
  };

  /// Of two warps, the one that explains the scores better. With none, it is a guess.
  static Fit fit(const Sample& scores, const Encoding& encoding);

  /// There must be a score. The sample is then best first. `pessimism` is how many deviations worse
  /// than the trials' mean it takes ground to be that is far from all of them.
  WarpedScores(const Sample& scores, double knee, double pessimism = 0.7);

  [[nodiscard]] const Sample& sample() const { return sample_; }
  [[nodiscard]] double target_of(double score) const;
  [[nodiscard]] double score_at(double target) const;
  /// The mean of how far the score exceeds `bound`, or 0, given the prediction for its target.
  [[nodiscard]] double expected_excess(GaussianProcess::Prediction prediction, double bound) const;

 private:
  Sample sample_;
  // A score is best_ - scale_ × expm1(depth), and its target is (offset_ - depth) / deviation_.
  double best_ = 0;
  double scale_ = 1;
  double offset_ = 0;
  double deviation_ = 1;
  // The mean logarithm of the warp's slope, which makes two warps' likelihoods comparable.
  double log_slope_ = 0;
};

}  // namespace tune
