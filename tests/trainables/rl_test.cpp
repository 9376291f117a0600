#include <doctest/doctest.h>
#include <torch/torch.h>

#include <numbers>

#include "tests/fixtures.hpp"
#include "trainables/rl/action_distribution.hpp"
#include "trainables/rl/replay_buffer.hpp"
#include "trainables/rl/tensor_rules.hpp"

using namespace tune;
using namespace tune::rl;
using torch::Tensor;

namespace {

// One lane's transition of no observation and no action.
Tensor with_reward(int reward) { return torch::full({1, 1, 3}, static_cast<float>(reward)); }

Tensor draws_from(ReplayBuffer& buffer) {
  return host_replay({{.buffer = &buffer, .random = Random(0)}}, torch::kCPU)->sample(200);
}

Tensor saved_rows(const Environment& environment) {
  const Json saved = environment.save();
  auto numbers = saved.at("state").get<std::vector<float>>();
  numbers.push_back(saved.at("steps").get<float>());
  return torch::tensor(numbers).view({1, -1, 1});
}

}  // namespace

TEST_CASE("an advantage sums its own environment's errors up to the end of the episode") {
  // Two environments in turn. The second's episode ends at its first step, and the batch before its
  // fourth.
  Tensor links = torch::full({7}, 0.5);
  links[1] = 0;
  const Tensor errors = torch::tensor({1.F, 10.F, 2.F, 20.F, 4.F, 40.F, 8.F});
  CHECK(estimate_advantages(errors, links, 2)
            .equal(torch::tensor({4.F, 10.F, 6.F, 40.F, 8.F, 40.F, 8.F})));
}

TEST_CASE(
    "a replay buffer keeps the latest, and samples the same after loading into any capacity") {
  const test::Scratch scratch;
  ReplayBuffer wrapped(5, {});
  for (int step = 0; step < 12; ++step) wrapped.add(with_reward(step)[0]);
  CHECK(draws_from(wrapped).min().item<float>() == 7);
  CHECK(draws_from(wrapped).max().item<float>() == 11);
  wrapped.save(scratch.path());
  for (const std::int64_t capacity : {5, 50}) {
    ReplayBuffer loaded(capacity, {});
    loaded.load(scratch.path());
    CHECK(draws_from(loaded).equal(draws_from(wrapped)));
  }
  ReplayBuffer smaller(2, {});
  smaller.load(scratch.path());
  CHECK(draws_from(smaller).min().item<float>() == 10);
}

TEST_CASE("replay on the device draws what replay on the host does, whatever the buffers hold") {
  std::vector<ReplayBuffer> buffers;
  for (const int capacity : {5, 50, 5, 50}) {
    buffers.emplace_back(capacity, Sizes{});
    for (int step = 0; step < 400 / (capacity + 45); ++step)
      buffers.back().add(with_reward(step)[0]);
  }
  const auto pair = [&](std::size_t first) {
    return std::vector<Replay::Lane>{{.buffer = &buffers[first], .random = Random(0)},
                                     {.buffer = &buffers[first + 1], .random = Random(1)}};
  };
  const auto on_host = host_replay(pair(0), torch::kCPU);
  const auto on_device = device_replay(pair(2), torch::kCPU, 9);
  for (int step = 0; step < 9; ++step) {
    const Tensor rows = torch::cat({with_reward(100 + step), with_reward(200 + step)});
    on_host->add(rows);
    on_device->add(rows);
    REQUIRE(on_device->sample(20).equal(on_host->sample(20)));
  }
  on_device->finish();
  CHECK(draws_from(buffers[2]).equal(draws_from(buffers[0])));
  CHECK(draws_from(buffers[3]).equal(draws_from(buffers[1])));
}

TEST_CASE("an environment's rules on tensors take the steps that it takes") {
  for (const auto& [name, make] : classic_control()) {
    const auto environment = make({});
    const auto rules = tensor_rules_of(*environment, torch::kCPU);
    const bool is_pendulum = name == "Pendulum-v1";
    Generator generator(0);  // NOLINT(bugprone-random-generator-seed): tests are repeatable
    environment->reset(generator);
    int truncated = 0;
    for (int count = 0; count < 700; ++count) {
      // The pole is balanced until the time limit, and then left to fall.
      const std::vector<float> seen = environment->observe();
      const double push =
          count < 500 && (seen[2] + (0.3 * seen.back()) + (0.02 * seen[0]) + (0.05 * seen[1])) > 0
              ? 1
              : 0;
      const double action = is_pendulum ? 1.5 * std::sin(count / 7.0) : push;
      const Tensor before = rules->from_saved(saved_rows(*environment));
      const Tensor after = rules->advance(before, torch::full({1, 1, 1}, action));
      const Step step =
          environment->step(std::vector{is_pendulum ? 2 * action : action}, generator);

      const Tensor observation = torch::tensor(environment->observe());
      REQUIRE(after.flatten().narrow(0, 1, observation.size(0)).allclose(observation, 1e-4, 1e-5));
      REQUIRE(rules->to_saved(after).allclose(saved_rows(*environment), 1e-4, 1e-5));
      REQUIRE(rules->rewards(before).item<double>() == doctest::Approx(step.reward).epsilon(1e-4));
      REQUIRE(rules->has_future(after).item<float>() == (step.terminated ? 0 : 1));
      REQUIRE(rules->goes_on(after).item<bool>() == !(step.terminated || step.truncated));
      truncated += step.truncated ? 1 : 0;
      if (step.terminated || step.truncated) environment->reset(generator);
    }
    CHECK(truncated == (is_pendulum ? 3 : 1));
  }
}

TEST_CASE("an action distribution has the gradients that autograd finds") {
  torch::manual_seed(0);
  const Tensor coeff = torch::tensor({0.F, 0.3F}).view({2, 1, 1});
  for (const bool is_gaussian : {false, true}) {
    const Tensor outputs = torch::randn({2, 3, 5}).requires_grad_();
    const Tensor log_deviation = torch::randn({2, 3, 1}).requires_grad_();
    const Tensor actions = torch::randn({2, 3, 5});
    const Tensor distances = (actions - outputs) / log_deviation.exp();
    const Tensor logs = is_gaussian ? (-(distances.square() / 2) - log_deviation).sum(1, true)
                                    : outputs.log_softmax(1);
    const Tensor entropy =
        is_gaussian
            ? (log_deviation + (std::log(2 * std::numbers::pi * std::numbers::e) / 2)).sum(1, true)
            : -(logs.exp() * logs).sum(1, true);
    const Tensor weights = torch::randn_like(logs);
    ((logs * weights).sum(1, true) - (coeff * entropy)).sum().backward();

    const torch::NoGradGuard no_grad;
    const Tensor own_gradient = torch::empty({2, 3, 1});
    const auto ours =
        is_gaussian ? gaussian(log_deviation, own_gradient, coeff) : categorical(coeff);
    Tensor flow = torch::empty_like(outputs);
    CHECK(ours->logarithms(outputs, actions).allclose(logs, 1e-4, 1e-5));
    CHECK(ours->entropy().allclose(entropy, 1e-4, 1e-5));
    ours->backward(weights.clone(), flow);
    CHECK(flow.allclose(outputs.grad(), 1e-4, 1e-5));
    if (is_gaussian) CHECK((own_gradient * 5).allclose(log_deviation.grad(), 1e-4, 1e-4));
  }
}
