// libtorch trainables whose every result depends on all of their state.

#include <fmt/format.h>
#include <unistd.h>

#include "tests/trainables/learner.hpp"

namespace {

std::string digest(const torch::Tensor& flat) {
  const std::string_view bytes(static_cast<const char*>(flat.const_data_ptr()), flat.nbytes());
  return fmt::format("{:016x}", std::hash<std::string_view>()(bytes));
}

void regress(tune::Trial& trial) {
  const tune::Config& config = trial.config();
  const torch::Device device(trial.device());
  const auto& constant = trial.cached("constant", [&] { return torch::randn({}).to(device); });
  tune::test::Learner learner(config.get<std::string>("optimizer", "adam"), device,
                              config.get<double>("lr", 0.01), config.get<double>("dropout", 0.2));
  std::mt19937 own_generator(trial.seed());
  int steps = 0;
  const auto tracked =
      trial.track("model", learner.state().add("steps", steps).add("own", own_generator));

  while (true) {
    const std::string moments_before = digest(learner.moments());
    const torch::Tensor loss = learner.step();
    const torch::Tensor weights = learner.weights();
    const double lr = learner.lr();
    learner.set_lr(lr * config.get<double>("lr_decay", 0.9));
    trial.report({{"score", -loss},
                  {"weights", digest(weights)},
                  {"moments_before", moments_before},
                  {"moments", digest(learner.moments())},
                  {"first_weight", weights[0]},
                  {"constant", constant},
                  {"lr", lr},
                  {"steps", ++steps},
                  {"own", own_generator()},
                  {"device", loss.device().str()},
                  {"pid", ::getpid()}});
  }
}

// Its average has no tensor, and so no device, until the first step.
void lazy(tune::Trial& trial) {
  torch::Tensor average;
  const auto tracked = trial.track("average", tune::TorchState(average));
  while (true) {
    const torch::Tensor seen = torch::randn({4}).to(trial.device());
    average = average.defined() ? average.lerp(seen, 0.1) : seen;
    trial.report({{"score", average.sum()}, {"device", average.device().str()}});
  }
}

// Learns random labels by heart, and is scored on the half of them that it has not seen.
void memorise(tune::Trial& trial) {
  namespace nn = torch::nn;
  const auto& inputs = trial.cached("inputs", [] { return torch::randn({600, 32}); });
  const auto& labels =
      trial.cached("labels", [] { return torch::randint(2, {600}, torch::kLong); });
  nn::Sequential net(nn::Linear(32, 128), nn::ReLU(), nn::Linear(128, 2));
  torch::optim::Adam adam(net->parameters(), trial.config().get<double>("lr"));
  const auto tracked = trial.track("model", tune::TorchState(net, adam));
  const auto halves = torch::randperm(600).chunk(2);
  const auto logits = [&](int half) { return net->forward(inputs.index({halves[half]})); };
  const auto accuracy = [&](int half) {
    return logits(half).argmax(1).eq(labels.index({halves[half]})).to(torch::kFloat).mean();
  };
  while (trial.iteration() < 6) {
    for (int step = 0; step < 30; ++step) {
      adam.zero_grad();
      nn::functional::cross_entropy(logits(0), labels.index({halves[0]})).backward();
      adam.step();
    }
    trial.report({{"score", accuracy(1)}, {"train_accuracy", accuracy(0)}});
  }
}

void multiply(tune::Trial& trial) {
  static std::vector<torch::Tensor> hoard;
  const auto bytes = trial.config().get<std::int64_t>("mb") * 1024 * 1024;
  hoard.push_back(torch::empty({bytes}, torch::dtype(torch::kUInt8).device(trial.device())));
  const torch::Tensor square = torch::ones({8, 8}, torch::Device(trial.device()));
  trial.report({{"score", square.mm(square).sum()}, {"pid", ::getpid()}});
}

// Reports what it finds of the process's shared state, and then changes all of it.
void untidy(tune::Trial& trial) {
  static int makes = 0;
  const auto& data = trial.cached("data", [&] {
    ++makes;
    ::setenv("BY_CACHED", "1", 1);
    return std::pair(torch::ones({trial.config().get<int>("size")}), 0);
  });
  const tune::Json found{torch::ones({1}).element_size(),
                         torch::GradMode::is_enabled(),
                         at::globalContext().deterministicAlgorithms(),
                         std::getenv("BY_TRIAL") != nullptr,
                         ::alarm(1000),
                         std::getenv("BY_CACHED") != nullptr};
  trial.report(
      {{"score", data.first.sum()}, {"found", found}, {"makes", makes}, {"pid", ::getpid()}});
  if (trial.id() == 0) data.first.mul_(2);
  torch::set_default_dtype(c10::scalarTypeToTypeMeta(torch::kDouble));
  torch::GradMode::set_enabled(false);
  at::globalContext().setDeterministicAlgorithms(true, false);
  ::setenv("BY_TRIAL", "1", 1);
}

}  // namespace

int main(int argc, char** argv) {
  return tune::serve(argc, argv,
                     {{"regress", regress},
                      {"lazy", lazy},
                      {"memorise", memorise},
                      {"multiply", multiply},
                      {"untidy", untidy}});
}
