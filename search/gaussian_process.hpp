#pragma once

#include <memory>
#include <span>
#include <vector>

namespace tune {

/// Regression by a Gaussian process with a mean of 0. Its kernel is a Matérn 5/2 with a length
/// scale for each coordinate, times a decay with time: exp(-|t - t'| / time_scale).
class GaussianProcess {
 public:
  /// Coordinates lie from 0 to 1, or are the indices of a choice: no two count as more than 1
  /// apart.
  struct Input {
    std::vector<double> x;
    double time = 0;
  };

  struct Kernel {
    std::vector<double> length_scales;
    double time_scale = 1;
    double variance = 1;
    /// The variance of an observation's own error.
    double noise = 0.1;
  };

  /// Of the function, without the noise.
  struct Prediction {
    double mean = 0;
    double deviation = 0;
  };

  /// There must be an input, and a target for each. It takes time in their number cubed.
  GaussianProcess(const Kernel& kernel, std::span<const Input> inputs,
                  std::span<const double> targets);

  [[nodiscard]] std::vector<Prediction> predict(std::span<const Input> inputs) const;
  [[nodiscard]] double log_likelihood() const;

  /// This, as if `pending` had been observed and gave what is expected of them. That leaves every
  /// mean as it was, and takes the doubt away around them.
  [[nodiscard]] GaussianProcess expecting(std::span<const Input> pending) const;

  /// The kernel that best explains the targets, found in `steps` steps. Each parameter has a
  /// log-normal prior around its value in `guess`, with this deviation.
  static Kernel fit(const Kernel& guess, double prior_deviation, int steps,
                    std::span<const Input> inputs, std::span<const double> targets);

 private:
  // Keeps Eigen, which is slow to compile, out of this header.
  class Posterior;
  std::shared_ptr<const Posterior> posterior_;
};

}  // namespace tune
