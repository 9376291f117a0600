#pragma once

#include <optional>
#include <span>

#include "search/evidence.hpp"
#include "search/gp_sample.hpp"

namespace tune {

/// Where trials fail or diverge, as a Gaussian process.
class FailureModel {
 public:
  static GaussianProcess::Kernel fit(const Encoding& encoding, const Evidence& evidence);

  FailureModel(GaussianProcess::Kernel kernel, const Encoding& encoding, const Evidence& evidence);

  /// Lowers the logarithm of each input's merit by its risk.
  void penalise(std::span<const GaussianProcess::Input> inputs, std::span<double> merits) const;

 private:
  GaussianProcess::Kernel kernel_;
  Sample successes_;
  std::optional<GaussianProcess> process_;
};

}  // namespace tune
