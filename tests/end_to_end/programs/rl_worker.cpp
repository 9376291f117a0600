// The algorithms on environments of a user's own. Run by hand, it instead takes steps of the
// built-in environments: a JSON line in, with "env", "saved" and "action", and a line out. Given a
// checkpoint, it acts as that agent.

#include <cmath>
#include <iostream>

#include "tune/rl.hpp"

namespace {

namespace rl = tune::rl;
using tune::Json;

// Each episode is one step, which ends as "ending" says. It pays 1, less "penalty" times the
// distance of the second action from 11.5.
class Dart final : public rl::Environment {
 public:
  explicit Dart(const tune::Config& config)
      : is_truncated_(config.get("ending", "terminated") == "truncated"),
        penalty_(config.get<double>("penalty", 0)) {}

  [[nodiscard]] rl::ActionSpace actions() const override {
    return rl::Box{.low = {-1, 10}, .high = {0, 12}};
  }
  [[nodiscard]] std::vector<float> observe() const override { return {1}; }
  void reset(rl::Generator& /*generator*/) override {}

  rl::Step step(std::span<const double> action, rl::Generator& /*generator*/) override {
    if (action[0] < -1 || action[0] > 0 || action[1] < 10 || action[1] > 12)
      throw tune::Error("out of bounds");
    return {.reward = 1 - (penalty_ * std::abs(action[1] - 11.5)),
            .terminated = !is_truncated_,
            .truncated = is_truncated_};
  }

  [[nodiscard]] Json save() const override { return {}; }
  void load(const Json& /*saved*/) override {}

 private:
  bool is_truncated_;
  double penalty_;
};

// Each step pays "reward". An episode lasts one of the "lengths", drawn at its start. From step
// "nan_from" of it on, the reward or the observation is NaN, as "nan_in" says.
class Corridor final : public rl::Environment {
 public:
  explicit Corridor(tune::Config config) : config_(std::move(config)) {}

  [[nodiscard]] rl::ActionSpace actions() const override {
    return rl::Box{.low = {0}, .high = {1}};
  }
  [[nodiscard]] std::vector<float> observe() const override {
    return {is_nan("observation") ? NAN : 1.F};
  }
  void reset(rl::Generator& generator) override {
    const auto lengths = config_.get<std::vector<int>>("lengths", {10});
    state_ = {{"steps", 0}, {"length", lengths.at(generator() % lengths.size())}};
  }

  rl::Step step(std::span<const double> /*action*/, rl::Generator& /*generator*/) override {
    state_["steps"] = state_["steps"].get<int>() + 1;
    return {.reward = is_nan("reward") ? NAN : config_.get<double>("reward", 1),
            .terminated = state_["steps"] == state_["length"]};
  }

  [[nodiscard]] tune::Metrics episode_metrics() const override {
    tune::Metrics metrics = config_.get("metrics", Json::object());
    metrics.set("is_long", state_.at("length") > 10);
    return metrics;
  }

  [[nodiscard]] Json save() const override { return state_; }
  void load(const Json& saved) override { state_ = saved; }

 private:
  [[nodiscard]] bool is_nan(std::string_view part) const {
    return config_.get("nan_in", "") == part && state_.at("steps") >= config_.get<int>("nan_from");
  }

  tune::Config config_;
  Json state_;
};

// CartPole, observed in units that are far from 0 and of unequal scales.
class RawCartPole final : public rl::Environment {
 public:
  [[nodiscard]] rl::ActionSpace actions() const override { return pole_->actions(); }
  [[nodiscard]] std::vector<float> observe() const override {
    std::vector<float> observation = pole_->observe();
    for (float scale = 1000; float& each : observation) {
      each = (each * scale) + 500;
      scale /= 10;
    }
    return observation;
  }
  void reset(rl::Generator& generator) override { pole_->reset(generator); }
  rl::Step step(std::span<const double> action, rl::Generator& generator) override {
    return pole_->step(action, generator);
  }
  [[nodiscard]] Json save() const override { return pole_->save(); }
  void load(const Json& saved) override { pole_->load(saved); }

 private:
  std::unique_ptr<rl::Environment> pole_ = rl::classic_control().at("CartPole-v1")({});
};

void take_steps() {
  rl::Generator generator(0);  // NOLINT(bugprone-random-generator-seed): tests are repeatable
  for (std::string line; std::getline(std::cin, line);) {
    const Json order = Json::parse(line);
    const auto environment = rl::classic_control().at(order.at("env"))({});
    rl::Step step;
    if (order.contains("saved")) {
      environment->load(order.at("saved"));
      step = environment->step(std::vector{order.at("action").get<double>()}, generator);
    } else {
      environment->reset(generator);
    }
    std::cout << Json{{"saved", environment->save()},
                      {"observation", environment->observe()},
                      {"reward", step.reward},
                      {"terminated", step.terminated},
                      {"truncated", step.truncated}}
              << '\n';
  }
}

// An observation in, and the action of the checkpoint's policy out.
void take_actions(const char* checkpoint) {
  const rl::Policy policy(checkpoint);
  for (std::string line; std::getline(std::cin, line);)
    std::cout << Json(policy.act(Json::parse(line).get<std::vector<float>>())) << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (!tune::is_worker()) {
    argc > 1 ? take_actions(argv[1]) : take_steps();
    return 0;
  }
  const rl::Environments own{
      {"Dart", [](const tune::Config& config) { return std::make_unique<Dart>(config); }},
      {"Corridor", [](const tune::Config& config) { return std::make_unique<Corridor>(config); }},
      {"RawCartPole", [](const tune::Config&) { return std::make_unique<RawCartPole>(); }}};
  return tune::serve(argc, argv,
                     {{"ppo", rl::ppo(own)}, {"ddpg", rl::ddpg(own)}, {"sac", rl::sac(own)}});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
