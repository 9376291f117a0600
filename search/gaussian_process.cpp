#include "search/gaussian_process.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "tune/core/error.hpp"

namespace tune {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXd;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Input = GaussianProcess::Input;
using Kernel = GaussianProcess::Kernel;

// A row for each input: its coordinates, and then its time.
ArrayXXd as_rows(std::span<const Input> inputs, Index coordinates) {
  ArrayXXd rows(std::ssize(inputs), coordinates + 1);
  for (Index i = 0; const Input& input : inputs) {
    rows.row(i).head(coordinates) = ArrayXd::Map(input.x.data(), coordinates);
    rows(i++, coordinates) = input.time;
  }
  return rows;
}

// A kernel as a vector: the length scales, the time scale, the variance and the noise.
ArrayXd as_parameters(const Kernel& kernel) {
  std::vector<double> all = kernel.length_scales;
  all.insert(all.end(), {kernel.time_scale, kernel.variance, kernel.noise});
  return ArrayXd::Map(all.data(), std::ssize(all));
}

Kernel as_kernel(const ArrayXd& parameters) {
  const Index count = parameters.size() - 3;
  return {.length_scales = {parameters.data(), parameters.data() + count},
          .time_scale = parameters[count],
          .variance = parameters[count + 1],
          .noise = parameters[count + 2]};
}

}  // namespace

class GaussianProcess::Posterior {
 public:
  Posterior(Kernel kernel, std::span<const Input> inputs, std::span<const double> targets)
      : kernel_(std::move(kernel)),
        coordinates_(std::ssize(kernel_.length_scales)),
        given_(inputs.begin(), inputs.end()),
        inputs_(as_rows(inputs, coordinates_)),
        targets_(VectorXd::Map(targets.data(), std::ssize(targets))) {
    MatrixXd covariance = covariance_with(inputs_);
    covariance.diagonal().array() += kernel_.noise;
    factor_.compute(covariance);
    if (factor_.info() != Eigen::Success)
      throw Error("the kernel has too little noise for its inputs.");
    weights_ = factor_.solve(targets_);
  }

  [[nodiscard]] std::vector<Prediction> predict(std::span<const Input> inputs) const {
    MatrixXd cross = covariance_with(as_rows(inputs, coordinates_));
    const VectorXd means = cross.transpose() * weights_;
    factor_.matrixL().solveInPlace(cross);
    std::vector<Prediction> predictions;
    for (Index i = 0; i < cross.cols(); ++i) {
      const double variance = kernel_.variance - cross.col(i).squaredNorm();
      predictions.push_back({.mean = means[i], .deviation = std::sqrt(std::max(variance, 0.0))});
    }
    return predictions;
  }

  [[nodiscard]] GaussianProcess expecting(std::span<const Input> pending) const {
    std::vector<Input> inputs = given_;
    std::vector<double> targets(targets_.begin(), targets_.end());
    inputs.insert(inputs.end(), pending.begin(), pending.end());
    for (const Prediction& expected : predict(pending)) targets.push_back(expected.mean);
    return {kernel_, inputs, targets};
  }

  [[nodiscard]] double log_likelihood() const {
    const double log_determinant = 2 * factor_.matrixLLT().diagonal().array().log().sum();
    const double constant = static_cast<double>(targets_.size()) * std::log(2 * std::numbers::pi);
    return -(targets_.dot(weights_) + log_determinant + constant) / 2;
  }

  // Of the log likelihood, by the logarithm of each parameter (Rasmussen and Williams, eq. 5.9).
  [[nodiscard]] ArrayXd gradient() const {
    const Index count = targets_.size();
    const MatrixXd pull =
        (weights_ * weights_.transpose() - factor_.solve(MatrixXd::Identity(count, count))) / 2;
    ArrayXd gradient = ArrayXd::Zero(coordinates_ + 3);
    for (Index j = 0; j < count; ++j) {
      const Column column = column_for(inputs_.row(j));
      const ArrayXd shared = pull.col(j).array() * column.decay;
      const ArrayXd by_length = shared * (1 + column.distance) * (5.0 / 3);
      const ArrayXd by_variance = shared * column.shape();
      for (Index k = 0; k < coordinates_; ++k) {
        gradient[k] += (by_length * squared_gaps(k, inputs_(j, k))).sum();
      }
      gradient[coordinates_] += (by_variance * column.age).sum();
      gradient[coordinates_ + 1] += by_variance.sum();
    }
    gradient[coordinates_ + 2] = kernel_.noise * pull.trace();
    return gradient;
  }

 private:
  // The parts of the covariance between every input and one other.
  struct Column {
    ArrayXd distance;  // in length scales, times the root of 5
    ArrayXd age;
    ArrayXd decay;

    [[nodiscard]] ArrayXd shape() const { return 1 + distance + distance.square() / 3; }
  };

  [[nodiscard]] ArrayXd squared_gaps(Index coordinate, double other) const {
    const double scale = kernel_.length_scales[static_cast<std::size_t>(coordinate)];
    return (inputs_.col(coordinate) - other).square().min(1.0) * (1 / (scale * scale));
  }

  [[nodiscard]] Column column_for(const ArrayXd& other) const {
    ArrayXd squares = ArrayXd::Zero(inputs_.rows());
    for (Index k = 0; k < coordinates_; ++k) squares += squared_gaps(k, other[k]);
    Column column{
        .distance = (5 * squares).sqrt(),
        .age = (inputs_.col(coordinates_) - other[coordinates_]).abs() / kernel_.time_scale,
        .decay = {}};
    // Beyond this a covariance is 0 to all purposes, and would soon be a slow denormal number.
    constexpr double farthest = 50;
    column.decay = kernel_.variance * (-(column.distance + column.age).min(farthest)).exp();
    return column;
  }

  [[nodiscard]] MatrixXd covariance_with(const ArrayXXd& others) const {
    MatrixXd covariance(inputs_.rows(), others.rows());
    for (Index j = 0; j < others.rows(); ++j) {
      const Column column = column_for(others.row(j));
      covariance.col(j) = column.shape() * column.decay;
    }
    return covariance;
  }

  Kernel kernel_;
  Index coordinates_;
  std::vector<Input> given_;
  ArrayXXd inputs_;
  VectorXd targets_;
  Eigen::LLT<MatrixXd> factor_;
  VectorXd weights_;
};

GaussianProcess::GaussianProcess(const Kernel& kernel, std::span<const Input> inputs,
                                 std::span<const double> targets)
    : posterior_(std::make_shared<Posterior>(kernel, inputs, targets)) {}

std::vector<GaussianProcess::Prediction> GaussianProcess::predict(
    std::span<const Input> inputs) const {
  return posterior_->predict(inputs);
}

GaussianProcess GaussianProcess::expecting(std::span<const Input> pending) const {
  return pending.empty() ? *this : posterior_->expecting(pending);
}

double GaussianProcess::log_likelihood() const { return posterior_->log_likelihood(); }

// Resilient backpropagation: each parameter has a stride of its own, which grows while the sign of
// its gradient holds. With no line search, a step costs exactly one factorisation.
Kernel GaussianProcess::fit(const Kernel& guess, double prior_deviation, int steps,
                            std::span<const Input> inputs, std::span<const double> targets) {
  constexpr double farthest = 7;  // in logarithms from the guess: the noise never vanishes
  const ArrayXd centre = as_parameters(guess);
  ArrayXd offset = ArrayXd::Zero(centre.size());
  ArrayXd stride = ArrayXd::Constant(centre.size(), 0.4);
  ArrayXd last_sign = offset;
  Kernel best = guess;
  double best_value = -std::numeric_limits<double>::infinity();
  const double precision = 1 / (prior_deviation * prior_deviation);
  for (int step = 0; step < steps; ++step) {
    const Kernel kernel = as_kernel(centre * offset.exp());
    const Posterior posterior(kernel, inputs, targets);
    const double value = posterior.log_likelihood() - (precision * offset.square().sum() / 2);
    if (value > best_value) {
      best = kernel;
      best_value = value;
    }
    const ArrayXd sign = (posterior.gradient() - precision * offset).sign();
    const ArrayXd agreement = sign * last_sign;
    stride =
        (agreement > 0).select((stride * 1.2).min(1.0), (agreement < 0).select(stride / 2, stride));
    offset = (offset + sign * stride).max(-farthest).min(farthest);
    last_sign = sign;
  }
  return best;
}

}  // namespace tune
