#include <torch/csrc/jit/api/module.h>

#include <cmath>
#include <unordered_map>

#include "tests/trainables/learner.hpp"
#include "tune/core/descriptor.hpp"

// libtorch has a CHECK of its own.
#undef CHECK
#include "tests/fixtures.hpp"
#include "tune/core/json_text.hpp"

using namespace tune;
using doctest::Contains;
using test::error_of;
using test::Learner;
using test::Scratch;

namespace {

Learner trained(const std::string& kind, double lr = 0.01) {
  Learner learner(kind, torch::kCPU, lr);
  for (int i = 0; i < 3; ++i) learner.step();
  return learner;
}

}  // namespace

TEST_CASE("equal states give equal bytes") {
  for (const std::string kind : test::optimizer_kinds) {
    const Scratch scratch;
    trained(kind).state().save(scratch / "first");
    Learner other = trained(kind);
    other.state().load(scratch / "first");
    other.state().save(scratch / "second");
    CHECK(read_file(scratch / "first/state.safetensors") ==
          read_file(scratch / "second/state.safetensors"));
  }
}

TEST_CASE(
    "outside a trial, a whole load goes on bit for bit and a partial one leaves the generator") {
  const Scratch scratch;
  Learner original = trained("adam");
  original.state().save(scratch.path());
  const torch::Tensor saved = original.weights();
  original.step();

  Learner restored("adam");
  restored.state().load(scratch.path());
  restored.step();
  CHECK(restored.weights().equal(original.weights()));

  torch::manual_seed(5);
  const torch::Tensor expected = torch::rand({1});
  torch::manual_seed(5);
  TorchState(restored.net).load(scratch / "state.safetensors");
  CHECK(restored.weights().equal(saved));
  CHECK(torch::rand({1}).equal(expected));
}

TEST_CASE("each moment lands on its parameter's device") {
  for (const std::string kind : test::optimizer_kinds) {
    CAPTURE(kind);
    const auto parameters_on = [](torch::Device device) {
      std::vector<torch::Tensor> parameters;
      for (int i = 0; i < 2; ++i) {
        parameters.push_back(torch::ones({3}, torch::device(device).requires_grad(true)));
        parameters.back().mutable_grad() = torch::ones({3}, device);
      }
      return parameters;
    };
    const Scratch scratch;
    const auto on_host = test::make_optimizer(kind, 0.1, parameters_on(torch::kCPU));
    on_host->step();
    TorchState(*on_host).save(scratch.path());

    const auto elsewhere = test::make_optimizer(kind, 0.1, parameters_on(torch::kMeta));
    TorchState(*elsewhere).load(scratch.path());
    REQUIRE(elsewhere->state().size() == 2);
    CHECK_NOTHROW(elsewhere->step());
  }
}

TEST_CASE("a changed rate keeps its decay, and the next step uses it") {
  for (const std::string kind : test::optimizer_kinds) {
    CAPTURE(kind);
    const Scratch scratch;
    Learner donor = trained(kind, 0.01);
    const TorchState state = donor.state();
    donor.set_lr(0.005);
    state.save(scratch.path());
    donor.set_lr(0.02);
    donor.step();

    Learner same(kind, torch::kCPU, 0.01);
    same.state().load(scratch.path());
    CHECK(same.lr() == 0.005);

    Learner perturbed(kind, torch::kCPU, 0.04);
    perturbed.state().load(scratch.path());
    CHECK(perturbed.lr() == 0.02);
    perturbed.step();
    CHECK(perturbed.weights().equal(donor.weights()));
  }
}

TEST_CASE("any other changed option takes its new value, with the moments that it needs") {
  using torch::optim::RMSpropOptions;
  const Scratch scratch;
  Learner learner("sgd");
  const auto use = [&](const RMSpropOptions& options) -> RMSpropOptions& {
    learner.optimizer = std::make_unique<torch::optim::RMSprop>(learner.net->parameters(), options);
    return static_cast<RMSpropOptions&>(learner.optimizer->param_groups().front().options());
  };
  RMSpropOptions& before = use(RMSpropOptions().alpha(0.9).weight_decay(0.1));
  const TorchState state = learner.state();
  before.alpha(0.8).weight_decay(0.2);
  learner.step();
  state.save(scratch.path());

  const RMSpropOptions& after =
      use(RMSpropOptions().alpha(0.9).weight_decay(0.5).momentum(0.9).centered(true));
  learner.state().load(scratch.path());
  CHECK(after.alpha() == 0.8);
  CHECK(after.weight_decay() == 0.5);
  CHECK(after.momentum() == 0.9);
  learner.step();
  CHECK(learner.weights().isfinite().all().item<bool>());
}

TEST_CASE("moments that the checkpoint lacks do not linger") {
  const Scratch scratch;
  Learner("adam").state().save(scratch.path());
  Learner used = trained("adam");
  used.state().load(scratch.path());
  CHECK(used.optimizer->state().empty());
}

TEST_CASE("moments follow their parameters by name") {
  const Scratch scratch;
  torch::Tensor a = torch::zeros({1}, torch::requires_grad());
  torch::Tensor b = torch::zeros({1}, torch::requires_grad());
  const auto options = torch::optim::SGDOptions(1).momentum(0.5);
  torch::optim::SGD first({a, b}, options);
  (a + (2 * b)).backward();
  first.step();
  TorchState(a, b, first).save(scratch.path());

  torch::optim::SGD swapped({b, a}, options);
  TorchState(a, b, swapped).load(scratch.path());
  const auto& state =
      static_cast<torch::optim::SGDParamState&>(*swapped.state().at(b.unsafeGetTensorImpl()));
  CHECK(state.momentum_buffer().item<float>() == 2);
}

TEST_CASE("several modules, loose tensors, values and generators all come back") {
  struct Everything {
    torch::nn::Linear actor{2, 2};
    std::shared_ptr<torch::nn::LinearImpl> critic = std::make_shared<torch::nn::LinearImpl>(2, 1);
    torch::Tensor half = torch::rand({2, 3}).t().to(torch::kBFloat16);
    torch::Tensor late;
    std::vector<double> history;
    std::string note;
    std::mt19937_64 engine{std::random_device()()};
    torch::Generator generator = at::detail::createCPUGenerator(engine());

    TorchState state() {
      return TorchState(actor, critic)
          .add("half", half)
          .add("late", late)
          .add("history", history)
          .add("note", note)
          .add("engine", engine)
          .add("generator", generator);
    }
  };
  const Scratch scratch;
  Everything saved;
  saved.late = torch::tensor({true, false});
  saved.history = {0.1, -HUGE_VAL};
  saved.note = "NaN";
  saved.state().save(scratch / "name");

  Everything loaded;
  loaded.state().load(scratch.path());
  CHECK(loaded.actor->weight.equal(saved.actor->weight));
  CHECK(loaded.critic->bias.equal(saved.critic->bias));
  CHECK(loaded.half.equal(saved.half));
  CHECK(loaded.late.equal(saved.late));
  CHECK(loaded.history == saved.history);
  CHECK(loaded.note == "NaN");
  CHECK(loaded.engine() == saved.engine());
  CHECK(torch::rand({4}, loaded.generator).equal(torch::rand({4}, saved.generator)));
}

TEST_CASE("a checkpoint that does not fit is an error that names the cause, and loads nothing") {
  const Scratch scratch;
  std::string note = "text";
  trained("adam").state().add("note", note).save(scratch.path());
  const auto refusal = [&](Learner& learner, TorchState state) {
    const torch::Tensor before = learner.weights();
    auto message = error_of([&] { state.load(scratch.path()); });
    CHECK(learner.weights().equal(before));
    CHECK(learner.optimizer->state().empty());
    return message;
  };
  Learner wide("adam", torch::kCPU, 0.01, 0, 9);
  CHECK(refusal(wide, wide.state()) ==
        Contains("\"model.0.weight\" is F32 [8, 4] in the checkpoint, but F32 [9, 4] here"));
  Learner other("adamw");
  CHECK(refusal(other, other.state()) ==
        Contains("\"optimizer\" is Adam in the checkpoint, but AdamW here"));
  Learner deep("adam");
  deep.net->push_back(torch::nn::Linear(1, 1));
  CHECK(refusal(deep, deep.state()) == Contains("no tensor \"model.4.bias\""));

  Learner same("adam");
  int number = 0;
  CHECK(refusal(same, same.state().add("steps", number)) == Contains("no \"steps\""));
  CHECK(refusal(same, same.state().add("note", number)) == Contains("\"note\" does not fit"));
  torch::nn::Sequential shallow(same.net->ptr<torch::nn::LinearImpl>(0));
  CHECK(refusal(same, TorchState(shallow)) ==
        Contains("\"model.1.bias\", which the module here lacks"));

  std::string bytes = read_file(scratch / "state.safetensors");
  ++bytes.back();
  write_file(scratch / "state.safetensors", bytes);
  CHECK(refusal(same, same.state()) == Contains("state.safetensors: the file is damaged"));
}

TEST_CASE("an optimizer that cannot be saved is refused when it is added") {
  torch::optim::LBFGS optimizer(std::vector{torch::zeros({1})});
  CHECK(error_of([&] { return TorchState(optimizer); }) == Contains("save and load callbacks"));
}

TEST_CASE("a tensor of one element is a metric") {
  const Metrics metrics{{"a", torch::tensor({0.5}, torch::requires_grad())},
                        {"b", {{"c", torch::tensor(3)}}},
                        {"d", torch::tensor(std::nan(""))}};
  CHECK(to_text(metrics.json()) == R"({"a":0.5,"b":{"c":3},"d":"NaN"})");
  CHECK(error_of([] { return Metrics{{"loss", torch::zeros({2})}}; }) ==
        Contains("\"loss\" is a tensor of 2 elements"));
}

TEST_CASE("a weight that two layers share is saved once, and loads into layers that do not") {
  const test::Scratch scratch;
  const auto layers = [] {
    return torch::nn::Sequential(torch::nn::Linear(100, 100), torch::nn::Linear(100, 100));
  };
  const torch::nn::Sequential tied = layers();
  tied->parameters()[2].set_data(tied->parameters()[0]);
  TorchState(tied).save(scratch.path());
  CHECK(std::filesystem::file_size(scratch / "state.safetensors") < 50'000);
  const torch::nn::Sequential apart = layers();
  TorchState(apart).load(scratch.path());
  CHECK(apart->parameters()[0].equal(tied->parameters()[0]));
  CHECK(apart->parameters()[2].equal(tied->parameters()[0]));
}

TEST_CASE("a StepLR goes on as if it had always had its rate, its step size and its factor") {
  struct Run {
    Run(double lr, unsigned size, double gamma) : sgd({weight}, lr), schedule(sgd, size, gamma) {}
    double train(int steps) {
      while (steps-- > 0) schedule.step();
      return sgd.param_groups()[0].options().get_lr();
    }
    torch::Tensor weight = torch::ones({1}, torch::requires_grad());
    torch::optim::SGD sgd;
    torch::optim::StepLR schedule;
    TorchState state = TorchState(weight, sgd).add("a_schedule", schedule);
  };
  for (const auto& [lr, size, gamma] : {std::tuple(0.1, 3U, 0.5), {0.2, 3U, 0.5}, {0.3, 2U, 0.9}}) {
    for (int steps = 0; steps < 8; ++steps) {
      const Scratch scratch;
      Run donor(0.1, 3, 0.5);
      donor.train(steps);
      donor.state.save(scratch.path());
      Run clone(lr, size, gamma);
      clone.state.load(scratch.path());
      Run always(lr, size, gamma);
      always.train(steps);
      for (int more = 0; more < 4; ++more)
        CHECK(clone.train(1) == doctest::Approx(always.train(1)).scale(0));
    }
  }
}

TEST_CASE("a plateau scheduler remembers its best and its bad epochs") {
  const Scratch scratch;
  Learner first("sgd");
  Learner second("sgd");
  using Plateau = torch::optim::ReduceLROnPlateauScheduler;
  Plateau saved(*first.optimizer, Plateau::min, 0.5, 1);
  Plateau loaded(*second.optimizer, Plateau::min, 0.5, 1);
  for (const float loss : {1.0F, 2.0F}) saved.step(loss);
  first.state().add("plateau", saved).save(scratch.path());
  second.state().add("plateau", loaded).load(scratch.path());
  loaded.step(2);
  CHECK(second.optimizer->param_groups()[0].options().get_lr() == 0.005);
}

TEST_CASE("vectors and maps of tensors load in place, or are filled if they are built later") {
  const Scratch scratch;
  // One is saved in several pieces, none of which is a whole number of words.
  const std::vector<torch::Tensor> list{torch::rand({1001, 1001}).t(), torch::rand({2})};
  TorchState(std::vector(list), std::map<std::string, torch::Tensor>{{"a.b", list[1]}})
      .save(scratch.path());

  const torch::Tensor place = torch::zeros({1001, 1001});
  std::vector<torch::Tensor> half{place};
  std::unordered_map<std::string, torch::Tensor> empty;
  TorchState(half, empty).load(scratch.path());
  std::filesystem::resize_file(scratch / "state.safetensors", 0);
  CHECK(place.equal(list[0]));
  CHECK(half.at(1).equal(list[1]));
  CHECK(empty.at("a.b").equal(list[1]));
}

TEST_CASE("a script module is saved with its buffers") {
  const auto module_of = [](double value) {
    torch::jit::Module module("Net");
    module.register_parameter("weight", torch::full({2}, value), false);
    module.register_buffer("mean", torch::full({1}, value));
    return module;
  };
  const Scratch scratch;
  TorchState(module_of(3)).save(scratch.path());
  const torch::jit::Module loaded = module_of(0);
  TorchState(loaded).load(scratch.path());
  CHECK(loaded.attr("weight").toTensor().sum().item<double>() == 6);
  CHECK(loaded.attr("mean").toTensor().item<double>() == 3);
}
