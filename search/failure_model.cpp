#include "search/failure_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "search/normal.hpp"

namespace tune {
namespace {

using Input = GaussianProcess::Input;
using Kernel = GaussianProcess::Kernel;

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

}  // namespace

Kernel FailureModel::fit(const Encoding& encoding, const Evidence& evidence) {
  const Kernel guess = even_kernel(encoding.dimensions().size(), 0.25, 0.02);
  const Sample some = successes_of(encoding, evidence).thinned(64);
  return some.targets.empty() ? guess
                              : GaussianProcess::fit(guess, 1, 10, some.inputs, some.targets);
}

FailureModel::FailureModel(Kernel kernel, const Encoding& encoding, const Evidence& evidence)
    : kernel_(std::move(kernel)), successes_(successes_of(encoding, evidence)) {
  if (!successes_.targets.empty()) process_.emplace(kernel_, successes_.inputs, successes_.targets);
}

// Scores often rise right up to a cliff. By the plain chance of success, every other trial would
// then fall over it.
void FailureModel::penalise(std::span<const Input> inputs, std::span<double> merits) const {
  if (!process_) return;
  const auto chances = process_->predict(inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    merits[i] += 6 * log_chance_above(chances[i], 0.4);
    if (is_nearer_to_failure(inputs[i], successes_, kernel_)) merits[i] -= 1e3;
  }
}

}  // namespace tune
