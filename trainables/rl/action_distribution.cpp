#include "trainables/rl/action_distribution.hpp"

#include <torch/torch.h>

#include <cmath>
#include <numbers>
#include <utility>

namespace tune::rl {
namespace {

using torch::Tensor;

class Categorical final : public ActionDistribution {
 public:
  explicit Categorical(Tensor entropy_coeff) : entropy_coeff_(std::move(entropy_coeff)) {}

  // Gumbel noise samples as multinomial does, but lets a diverged network go on.
  Tensor noise(LaneRandom& random, torch::IntArrayRef shape) const override {
    return random.uniform(shape, 0, 1).log_().neg_().log_().neg_();
  }
  [[nodiscard]] Tensor sample(const Tensor& outputs, const Tensor& noise) const override {
    return likeliest(outputs + noise);
  }
  [[nodiscard]] Tensor likeliest(const Tensor& outputs) const override {
    return outputs.argmax(1, true);
  }

  [[nodiscard]] Tensor selector(const Tensor& actions, std::int64_t outputs) const override {
    return actions.eq(torch::arange(outputs, actions.options()).unsqueeze(1)).to(torch::kFloat);
  }

  Tensor logarithms(const Tensor& outputs, const Tensor& /*actions*/) override {
    return logarithms_ = outputs.log_softmax(1);
  }

  [[nodiscard]] Tensor entropy() const override {
    return -(logarithms_.exp() * logarithms_).sum(1, true);
  }

  // The entropy's gradient is -p (log p + 1). The softmax cancels the part that is -p alone.
  void backward(const Tensor& gradient, Tensor& flow) override {
    if (entropy_coeff_.defined())
      gradient.addcmul_(logarithms_.exp(), logarithms_ * entropy_coeff_);
    flow.copy_(torch::_log_softmax_backward_data(gradient, logarithms_, 1, torch::kFloat));
  }

 private:
  Tensor entropy_coeff_;
  Tensor logarithms_;
};

class Gaussian final : public ActionDistribution {
 public:
  Gaussian(Tensor log_deviation, Tensor its_gradient, Tensor entropy_coeff)
      : log_deviation_(std::move(log_deviation)),
        its_gradient_(std::move(its_gradient)),
        entropy_coeff_(std::move(entropy_coeff)) {}

  Tensor noise(LaneRandom& random, torch::IntArrayRef shape) const override {
    return random.normal(shape).mul_(log_deviation_.exp());
  }
  [[nodiscard]] Tensor sample(const Tensor& outputs, const Tensor& noise) const override {
    return outputs + noise;
  }
  [[nodiscard]] Tensor likeliest(const Tensor& outputs) const override { return outputs; }

  [[nodiscard]] Tensor selector(const Tensor& actions, std::int64_t /*outputs*/) const override {
    return torch::ones_like(actions.narrow(1, 0, 1));
  }

  Tensor logarithms(const Tensor& outputs, const Tensor& actions) override {
    deviation_ = log_deviation_.exp();
    distances_ = (actions - outputs).div_(deviation_);
    return torch::addcmul(log_deviation_, distances_, distances_, 0.5).sum(1, true).neg_();
  }

  [[nodiscard]] Tensor entropy() const override {
    return (log_deviation_ + (std::log(2 * std::numbers::pi * std::numbers::e) / 2)).sum(1, true);
  }

  // With z as the distance, a logarithm's slope is z / deviation in the mean, and z² - 1 in the log
  // of the deviation.
  void backward(const Tensor& gradient, Tensor& flow) override {
    const Tensor pull = gradient * distances_;
    torch::div_out(flow, pull, deviation_);
    const Tensor descent = torch::addcmul(gradient, pull, distances_, -1).mean(2, true);
    if (entropy_coeff_.defined()) descent.add_(entropy_coeff_);
    torch::neg_out(its_gradient_, descent);
  }

 private:
  Tensor log_deviation_;
  Tensor its_gradient_;
  Tensor entropy_coeff_;
  Tensor deviation_;
  Tensor distances_;
};

}  // namespace

std::unique_ptr<ActionDistribution> categorical(Tensor entropy_coeff) {
  return std::make_unique<Categorical>(std::move(entropy_coeff));
}

std::unique_ptr<ActionDistribution> gaussian(Tensor log_deviation, Tensor its_gradient,
                                             Tensor entropy_coeff) {
  return std::make_unique<Gaussian>(std::move(log_deviation), std::move(its_gradient),
                                    std::move(entropy_coeff));
}

}  // namespace tune::rl
