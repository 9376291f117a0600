#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "trainables/rl/tensor_rules.hpp"
#include "tune/rl.hpp"

namespace tune::rl {
namespace {

using std::numbers::pi;

double draw_within(double bound, Generator& generator) {
  return std::uniform_real_distribution(-bound, bound)(generator);
}

// A few numbers of state, and a limit on the steps of an episode.
template <std::size_t Size>
class Mechanism : public Environment {
 public:
  [[nodiscard]] Json save() const final { return {{"state", state_}, {"steps", steps_}}; }

  void load(const Json& saved) final {
    saved.at("state").get_to(state_);
    saved.at("steps").get_to(steps_);
  }

 protected:
  using State = std::array<double, Size>;

  [[nodiscard]] const State& state() const { return state_; }

  void begin_at(const State& state) {
    state_ = state;
    steps_ = 0;
  }

  /// Returns the steps of the episode so far.
  int move_to(const State& state) {
    state_ = state;
    return ++steps_;
  }

 private:
  State state_{};
  int steps_ = 0;
};

// A rod of 1 kg and 1 m, to be swung upright (angle 0) by a torque too weak to lift it.
class Pendulum final : public Mechanism<2> {
 public:
  [[nodiscard]] ActionSpace actions() const override {
    return Box{.low = {-most_torque}, .high = {most_torque}};
  }

  [[nodiscard]] std::vector<float> observe() const override {
    const auto [angle, speed] = state();
    return {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle)),
            static_cast<float>(speed)};
  }

  void reset(Generator& generator) override {
    begin_at({draw_within(pi, generator), draw_within(1, generator)});
  }

  Step step(std::span<const double> action, Generator& /*generator*/) override {
    constexpr double gravity = 10;
    constexpr double tick_s = 0.05;
    constexpr double most_speed = 8;
    const auto [angle, speed] = state();
    const double torque = std::clamp(action[0], -most_torque, most_torque);
    const double from_upright = std::remainder(angle, 2 * pi);
    const double cost =
        (from_upright * from_upright) + (0.1 * speed * speed) + (0.001 * torque * torque);

    const double acceleration = (1.5 * gravity * std::sin(angle)) + (3 * torque);
    const double new_speed = std::clamp(speed + (acceleration * tick_s), -most_speed, most_speed);
    const int steps = move_to({angle + (new_speed * tick_s), new_speed});
    return {.reward = -cost, .terminated = false, .truncated = steps >= 200};
  }

 private:
  static constexpr double most_torque = 2;
};

// A pole to be balanced on a cart by pushes left and right (Barto, Sutton and Anderson 1983).
class CartPole final : public Mechanism<4> {
 public:
  [[nodiscard]] ActionSpace actions() const override { return Discrete{2}; }
  [[nodiscard]] std::vector<float> observe() const override {
    return {state().begin(), state().end()};
  }

  void reset(Generator& generator) override {
    State start{};
    for (double& value : start) value = draw_within(0.05, generator);
    begin_at(start);
  }

  Step step(std::span<const double> action, Generator& /*generator*/) override {
    constexpr double gravity = 9.8;
    constexpr double pole_kg = 0.1;
    constexpr double total_kg = 1.1;
    constexpr double half_pole_m = 0.5;
    constexpr double tick_s = 0.02;
    const auto [place, speed, angle, spin] = state();
    const double force = action[0] == 1 ? 10 : -10;
    const double cosine = std::cos(angle);
    const double sine = std::sin(angle);
    const double push = (force + (pole_kg * half_pole_m * spin * spin * sine)) / total_kg;
    const double turning = ((gravity * sine) - (cosine * push)) /
                           (half_pole_m * ((4.0 / 3) - (pole_kg * cosine * cosine / total_kg)));
    const double acceleration = push - (pole_kg * half_pole_m * turning * cosine / total_kg);

    const int steps = move_to({place + (tick_s * speed), speed + (tick_s * acceleration),
                               angle + (tick_s * spin), spin + (tick_s * turning)});
    const bool has_failed = std::abs(state()[0]) > 2.4 || std::abs(state()[2]) > 12 * pi / 180;
    return {.reward = 1, .terminated = has_failed, .truncated = steps >= 500};
  }
};

template <class Kind>
std::unique_ptr<Environment> make(const Config& env_config) {
  if (!env_config.json().empty()) throw Error("this environment takes no \"env_config\".");
  return std::make_unique<Kind>();
}

}  // namespace

std::unique_ptr<TensorRules> tensor_rules_of(const Environment& environment, torch::Device device) {
  if (dynamic_cast<const Pendulum*>(&environment) != nullptr) return pendulum_rules(device);
  if (dynamic_cast<const CartPole*>(&environment) != nullptr) return cart_pole_rules(device);
  return nullptr;
}

Environments classic_control() {
  return {{"Pendulum-v1", make<Pendulum>}, {"CartPole-v1", make<CartPole>}};
}

}  // namespace tune::rl
