#include <doctest/doctest.h>
#include <torch/torch.h>

#include <memory>

#include "tests/fixtures.hpp"
#include "trainables/torch/batched_product.hpp"
#include "trainables/torch/lane_tensors.hpp"
#include "trainables/torch/stacked_mlp.hpp"

using namespace tune;
using torch::Tensor;
namespace optim = torch::optim;

namespace {

// Every option differs by lane.
std::unique_ptr<optim::Optimizer> optimizer_of(const std::string& kind,
                                               const std::vector<Tensor>& parameters, int lane) {
  const double lr = 0.01 * (1 + lane);
  const double decay = 0.1 * lane;
  const std::tuple betas(lane == 2 ? 0.5 : 0.9, 0.99);
  if (kind == "adam") {
    return std::make_unique<optim::Adam>(parameters,
                                         optim::AdamOptions(lr).betas(betas).weight_decay(decay));
  }
  if (kind == "adamw") {
    return std::make_unique<optim::AdamW>(parameters,
                                          optim::AdamWOptions(lr).betas(betas).weight_decay(decay));
  }
  return std::make_unique<optim::SGD>(
      parameters,
      optim::SGDOptions(lr).momentum(0.4 * lane).nesterov(lane == 2).weight_decay(decay));
}

struct Learner {
  Learner(const std::string& kind, int lane, torch::Device device)
      : parameters{(torch::linspace(-1, 1, 6).view({2, 3}) + lane).to(device).requires_grad_(),
                   torch::ones({3}, device).requires_grad_()},
        optimizer(optimizer_of(kind, parameters, lane)) {}

  static Tensor loss(const std::vector<Tensor>& of) {
    return (of[0] * of[1].unsqueeze(-2)).sin().sum({-2, -1});
  }

  void step(double greatest_norm) const {
    optimizer->zero_grad();
    loss(parameters).backward();
    if (greatest_norm > 0) torch::nn::utils::clip_grad_norm_(parameters, greatest_norm);
    optimizer->step();
  }

  std::vector<Tensor> parameters;
  std::unique_ptr<optim::Optimizer> optimizer;
};

void check_stacked_steps(torch::Device device) {
  const std::vector<double> norms{0, 0.5, 100};
  for (const std::string kind : {"adam", "adamw", "sgd"}) {
    std::vector<Learner> stacked;
    std::vector<Learner> alone;
    for (int lane = 0; lane < 3; ++lane) {
      for (auto* learners : {&stacked, &alone}) {
        learners->emplace_back(kind, lane, device);
        for (int step = 0; step < 2 * lane; ++step) learners->back().step(0);
      }
    }
    {
      StackedOptimizer stack(
          each_of(stacked, [](const Learner& each) { return each.optimizer.get(); }));
      stack.clip_to(norms);
      for (int step = 0; step < 10; ++step) {
        stack.descend(Learner::loss(stack.parameters()));
        for (std::size_t lane = 0; lane < 3; ++lane) alone[lane].step(norms[lane]);
        for (auto* learners : {&stacked, &alone})
          learners->back().optimizer->param_groups().front().options().set_lr(0.02 / (1 + step));
      }
    }
    // Afterwards each lane's own optimizer goes on from there.
    for (std::size_t lane = 0; lane < 3; ++lane) {
      stacked[lane].step(0);
      alone[lane].step(0);
      for (std::size_t index = 0; index < 2; ++index) {
        CHECK_MESSAGE(
            stacked[lane].parameters[index].allclose(alone[lane].parameters[index], 1e-4, 1e-5),
            kind, lane);
      }
    }
  }
}

}  // namespace

TEST_CASE("each lane of a stacked optimizer takes the steps of its own libtorch optimizer") {
  check_stacked_steps(torch::kCPU);
}

TEST_CASE("a stacked optimizer takes those steps on a GPU too" *
          doctest::skip(!torch::cuda::is_available())) {
  check_stacked_steps(torch::kCUDA);
}

TEST_CASE("a stacked optimizer refuses lanes that differ in kind, and a mean over lanes") {
  const Learner adam("adam", 0, torch::kCPU);
  const Learner other("adam", 1, torch::kCPU);
  const Learner sgd("sgd", 0, torch::kCPU);
  CHECK(test::error_of([&] {
          const StackedOptimizer stack({adam.optimizer.get(), sgd.optimizer.get()});
        }) == doctest::Contains("shared()"));
  StackedOptimizer stack({adam.optimizer.get(), other.optimizer.get()});
  CHECK(test::error_of([&] { stack.descend(Learner::loss(stack.parameters()).mean()); }) ==
        doctest::Contains("for each of the 2 lanes"));
}

TEST_CASE("a stacked MLP has the values and gradients of libtorch's own layers") {
  torch::manual_seed(0);
  for (const bool is_tanh : {true, false}) {
    const MlpShape shape{.sizes = {3, 5, 5, 2}, .is_tanh = is_tanh};
    const Tensor values = torch::randn({4, shape.size()}).requires_grad_();
    const Tensor inputs = torch::randn({4, 3, 8}).requires_grad_();
    const Tensor flow = torch::randn({4, 2, 6});
    const std::vector<Tensor> masks(is_tanh ? 0 : 2, (torch::rand({4, 5, 8}) > 0.3) * 1.5);
    const std::vector<Tensor> parameters = shape.parameters(values);
    Tensor expected = inputs;
    for (std::size_t i = 0; i < parameters.size(); i += 2) {
      if (i > 0) expected = is_tanh ? expected.tanh() : expected.relu() * masks.front();
      expected = parameters[i].bmm(expected) + parameters[i + 1].unsqueeze(2);
    }
    (expected.narrow(2, 0, 6) * flow).sum().backward();

    const torch::NoGradGuard no_grad;
    const Tensor gradient = torch::zeros_like(values);
    StackedMlp net(shape, values, gradient);
    CHECK(net.forward(torch::constant_pad_nd(inputs, {0, 0, 1, 0}, 1), masks)
              .allclose(expected, 1e-4, 1e-5));
    net.backward(flow, 0.5);
    CHECK((gradient * 2).allclose(values.grad(), 1e-4, 1e-4));
    CHECK(net.input_gradient(flow, 2).allclose(inputs.grad().slice(1, 1).narrow(2, 0, 6), 1e-4,
                                               1e-4));
  }
}

TEST_CASE("a batched product equals libtorch's in every layout, and writes nothing else") {
  torch::manual_seed(0);
  const auto size = [](std::int64_t most) {
    return torch::randint(1, most, {}).item<std::int64_t>();
  };
  // Transposed or not, and part of a larger tensor.
  const auto matrices = [&](std::int64_t rows, std::int64_t columns) {
    const torch::Tensor whole = torch::randn({3, 310, 310});
    return (size(3) == 1 ? whole : whole.mT()).narrow(1, 1, rows).narrow(2, size(4), columns);
  };
  for (int round = 0; round < 100; ++round) {
    const std::int64_t rows = size(20);
    const std::int64_t terms = size(round % 2 == 0 ? 20 : 300);
    const std::int64_t columns = size(150);
    const torch::Tensor left = matrices(rows, terms);
    const torch::Tensor right = matrices(terms, columns);
    const torch::Tensor whole = torch::full({3, rows, columns + 1}, NAN);
    const torch::Tensor result = whole.narrow(2, 0, columns);
    tune::multiply_into(result, left, right, 0.5);
    REQUIRE(result.allclose(left.bmm(right) / 2, 1e-4, 1e-4));
    REQUIRE(whole.select(2, columns).isnan().all().item<bool>());
  }
}
