#include <doctest/doctest.h>
#include <torch/torch.h>

#include "tests/fixtures.hpp"
#include "trainables/rl/networks.hpp"
#include "trainables/rl/replay_buffer.hpp"

using namespace tune;
using namespace tune::rl;
using torch::Tensor;

namespace {

// Transitions of no observation and no action, whose rewards count from `first`.
Tensor rewards_from(float first, std::int64_t count) {
  return torch::arange(first, first + static_cast<float>(count)).unsqueeze(1).repeat({1, 3});
}

}  // namespace

TEST_CASE("an advantage sums its own environment's errors up to the end of the episode") {
  // Two environments in turn. The second's episode ends at its first step, and the batch before its
  // third.
  Tensor rows = torch::ones({5, 3});
  rows[1][2] = 0;
  const Tensor errors = torch::tensor({1.F, 10.F, 2.F, 20.F, 4.F});
  CHECK(estimate_advantages({rows, 0}, errors, 2, 0.5)
            .equal(torch::tensor({3.F, 10.F, 4.F, 20.F, 4.F})));
}

TEST_CASE(
    "a replay buffer keeps the latest, and samples the same after loading into any capacity") {
  const test::Scratch scratch;
  const auto draws = [](const ReplayBuffer& buffer) {
    torch::manual_seed(0);
    return buffer.sample(200, torch::kCPU).rewards();
  };
  ReplayBuffer wrapped(5, 0, 0);
  for (int step = 0; step < 12; ++step) wrapped.add(rewards_from(static_cast<float>(step), 1));
  CHECK(draws(wrapped).min().item<float>() == 7);
  CHECK(draws(wrapped).max().item<float>() == 11);
  wrapped.save(scratch.path());
  for (const std::int64_t capacity : {5, 50}) {
    ReplayBuffer loaded(capacity, 0, 0);
    loaded.load(scratch.path());
    CHECK(draws(loaded).equal(draws(wrapped)));
  }
  ReplayBuffer smaller(2, 0, 0);
  smaller.load(scratch.path());
  CHECK(draws(smaller).min().item<float>() == 10);
}

TEST_CASE("FusedAdam takes the steps of libtorch's Adam, with and without clipping") {
  for (const double longest : {0.0, 0.01}) {
    const Shape shape(Config(), 5, "tanh");
    const Mlp ours(3, shape, 2);
    const Mlp theirs(3, shape, 2);
    follow(theirs, ours, 1);
    FusedAdam fused(ours.parameters(), 0.01);
    torch::optim::Adam plain(theirs.parameters(), 0.01);
    for (int step = 0; step < 20; ++step) {
      const Tensor inputs = torch::randn({8, 3}) * (1 + (step % 3));
      fused.descend(ours(inputs).square().sum(), longest);
      plain.zero_grad();
      theirs(inputs).square().sum().backward();
      if (longest > 0) torch::nn::utils::clip_grad_norm_(theirs.parameters(), longest);
      plain.step();
    }
    CHECK(torch::nn::utils::parameters_to_vector(ours.parameters())
              .allclose(torch::nn::utils::parameters_to_vector(theirs.parameters()), 1e-4, 1e-5));
  }
}

TEST_CASE("an Mlp has the values and gradients of libtorch's own layers") {
  for (const bool is_tanh : {true, false}) {
    const Mlp net(3, Shape(Config(), 5, is_tanh ? "tanh" : "relu"), 2);
    const Tensor inputs = torch::randn({8, 3}).requires_grad_();
    std::vector<Tensor> leaves = net.parameters();
    Tensor expected = inputs;
    for (std::size_t i = 0; i < leaves.size(); i += 2) {
      if (i > 0) expected = is_tanh ? expected.tanh() : expected.relu();
      expected = torch::linear(expected, leaves[i], leaves[i + 1]);
    }
    leaves.push_back(inputs);
    const auto gradients = [&](const Tensor& outputs) {
      return torch::nn::utils::parameters_to_vector(
          torch::autograd::grad({outputs.square().sum()}, leaves));
    };
    CHECK(net(inputs).allclose(expected, 1e-4, 1e-6));
    CHECK(gradients(net(inputs)).allclose(gradients(expected), 1e-4, 1e-5));
  }
}
