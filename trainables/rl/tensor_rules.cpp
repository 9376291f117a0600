// The rules of classic_control.cpp again, arranged to take few kernel launches.

#include "trainables/rl/tensor_rules.hpp"

#include <torch/torch.h>

#include <cmath>
#include <numbers>

#include "tune/stacked_optimizer.hpp"

namespace tune::rl {
namespace {

using std::numbers::pi;
using torch::Tensor;

Tensor row(const Tensor& states, std::int64_t index) { return states.narrow(1, index, 1); }

// All that is linear in a step: the next states are this matrix times the present ones.
class LinearStep {
 public:
  struct Term {
    std::int64_t to;
    std::int64_t from;
    double factor;
  };

  LinearStep(std::int64_t size, std::initializer_list<Term> terms, torch::Device device) {
    const Tensor matrix = torch::eye(size);
    for (const Term& term : terms) matrix[term.to][term.from] = term.factor;
    matrix_ = send_to(device, matrix);
  }

  Tensor operator()(const Tensor& states) const {
    return matrix_.expand({states.size(0), -1, -1}).bmm(states);
  }

 private:
  Tensor matrix_;
};

class PendulumRules final : public TensorRules {
 public:
  explicit PendulumRules(torch::Device device)
      : linear_(size,
                {{.to = speed, .from = sine, .factor = 15 * tick_s},
                 {.to = speed, .from = effort, .factor = 3 * most_torque * tick_s},
                 {.to = steps, .from = one, .factor = 1}},
                device),
        zero_(torch::zeros({}, device)) {}

  [[nodiscard]] std::vector<double> start_bounds() const override { return {pi, 1, 0}; }

  [[nodiscard]] Tensor from_saved(const Tensor& saved) const override {
    const Tensor turned = row(saved, 0);
    const Tensor ones = torch::ones_like(turned);
    return torch::cat(
        {ones, turned.cos(), turned.sin(), row(saved, 1), turned, row(saved, 2), ones}, 1);
  }

  [[nodiscard]] Tensor to_saved(const Tensor& states) const override {
    return torch::cat({row(states, angle), row(states, speed), row(states, steps)}, 1);
  }

  [[nodiscard]] Tensor advance(const Tensor& states, const Tensor& actions) const override {
    Tensor applied = row(states, effort);
    torch::clamp_out(applied, actions, -1, 1);
    Tensor next = linear_(states);
    const Tensor turned = row(next, angle).add_(row(next, speed).clamp_(-8, 8), tick_s);
    Tensor across = row(next, cosine);
    Tensor along = row(next, sine);
    torch::cos_out(across, turned);
    torch::sin_out(along, turned);
    return next;
  }

  // A NaN action makes every row NaN, and so ends the episode.
  [[nodiscard]] Tensor goes_on(const Tensor& next) const override { return row(next, steps) < 200; }
  [[nodiscard]] Tensor has_future(const Tensor& next) const override { return row(next, one); }

  [[nodiscard]] Tensor rewards(const Tensor& states) const override {
    const Tensor from_upright = torch::atan2(row(states, sine), row(states, cosine));
    return torch::addcmul(zero_, from_upright, from_upright, -1)
        .addcmul_(row(states, speed), row(states, speed), -0.1)
        .addcmul_(row(states, effort), row(states, effort), -0.001 * most_torque * most_torque);
  }

 private:
  // The effort is the torque as a fraction of the most.
  enum Row : std::uint8_t { one, cosine, sine, speed, angle, steps, effort, size };
  static constexpr double tick_s = 0.05;
  static constexpr double most_torque = 2;

  LinearStep linear_;
  Tensor zero_;
};

class CartPoleRules final : public TensorRules {
 public:
  explicit CartPoleRules(torch::Device device)
      : linear_(size,
                {{.to = place, .from = speed, .factor = tick_s},
                 {.to = speed, .from = push, .factor = tick_s},
                 {.to = speed, .from = recoil, .factor = -tick_s * turning_unit * lever},
                 {.to = angle, .from = spin, .factor = tick_s},
                 {.to = ahead, .from = ahead, .factor = 0},
                 {.to = ahead, .from = angle, .factor = 1},
                 {.to = ahead, .from = spin, .factor = tick_s},
                 {.to = ahead, .from = one, .factor = pi / 2},
                 {.to = spin, .from = turning, .factor = tick_s * turning_unit},
                 {.to = steps, .from = one, .factor = 1}},
                device),
        limits_(send_to(
            device, torch::tensor({2.4, HUGE_VAL, 12 * pi / 180, HUGE_VAL, 499.0}, torch::kFloat)
                        .unsqueeze(1))),
        leftward_(torch::full({}, -most_push, torch::TensorOptions(torch::kFloat).device(device))),
        inertia_(torch::full_like(leftward_, 4.0 / 3)) {}

  [[nodiscard]] std::vector<double> start_bounds() const override {
    return {0.05, 0.05, 0.05, 0.05, 0};
  }

  [[nodiscard]] Tensor from_saved(const Tensor& saved) const override {
    Tensor states = torch::constant_pad_nd(saved, {0, 0, 1, size - push}, pi / 2);
    row(states, one).fill_(1);
    row(states, ahead).add_(row(states, angle));
    return states;
  }

  [[nodiscard]] Tensor to_saved(const Tensor& states) const override {
    return states.slice(1, place, push);
  }

  [[nodiscard]] Tensor advance(const Tensor& states, const Tensor& actions) const override {
    const Tensor sines = states.slice(1, angle, size, ahead - angle).sin();
    const Tensor sine = row(sines, 0);
    const Tensor cosine = row(sines, 1);
    Tensor pushed = row(states, push);
    Tensor turned = row(states, turning);
    Tensor recoiled = row(states, recoil);
    torch::add_out(pushed, leftward_, actions, 2 * most_push);
    pushed.addcmul_(row(states, spin).square(), sine, lever);
    torch::div_out(turned, torch::addcmul(sine, cosine, pushed, -1 / gravity),
                   torch::addcmul(inertia_, cosine, cosine, -pole_kg / total_kg));
    torch::mul_out(recoiled, turned, cosine);
    return linear_(states);
  }

  [[nodiscard]] Tensor goes_on(const Tensor& next) const override {
    return to_saved(next).abs().le(limits_).all(1, true);
  }

  [[nodiscard]] Tensor has_future(const Tensor& next) const override {
    return to_saved(next).abs().le(limits_).slice(1, 0, -1).all(1, true).to(torch::kFloat);
  }

  [[nodiscard]] Tensor rewards(const Tensor& states) const override { return row(states, one); }

 private:
  // After `steps`: the push for each kilogram; the pole's angular acceleration in `turning_unit`s;
  // that times the angle's cosine; and the angle plus a quarter turn, whose sine is that cosine.
  enum Row : std::uint8_t {
    one,
    place,
    speed,
    angle,
    spin,
    steps,
    push,
    turning,
    recoil,
    ahead,
    size
  };
  static constexpr double gravity = 9.8;
  static constexpr double pole_kg = 0.1;
  static constexpr double total_kg = 1.1;
  static constexpr double half_pole_m = 0.5;
  static constexpr double tick_s = 0.02;
  static constexpr double most_push = 10 / total_kg;
  static constexpr double lever = pole_kg * half_pole_m / total_kg;
  static constexpr double turning_unit = gravity / half_pole_m;

  LinearStep linear_;
  // Of the saved rows.
  Tensor limits_;
  Tensor leftward_;
  Tensor inertia_;
};

}  // namespace

std::unique_ptr<TensorRules> pendulum_rules(torch::Device device) {
  return std::make_unique<PendulumRules>(device);
}

std::unique_ptr<TensorRules> cart_pole_rules(torch::Device device) {
  return std::make_unique<CartPoleRules>(device);
}

}  // namespace tune::rl
