// A multilayer perceptron on Fashion-MNIST. An iteration is one epoch; docs/trainables.md lists the
// parameters.

#include <fmt/format.h>
#include <torch/torch.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>

#include "trainables/vision/idx.hpp"
#include "tune/torch.hpp"

namespace {

namespace fs = std::filesystem;
namespace nn = torch::nn;
namespace optim = torch::optim;

struct Split {
  torch::Tensor pixels;  // bytes: a quarter of the memory, on a GPU that trials share
  torch::Tensor labels;
};

struct Data {
  Split training;
  Split validation;
  std::int64_t classes = 0;
};

fs::path installed_data() {
  return fs::read_symlink("/proc/self/exe").parent_path() / "../../share/tune/fashion-mnist";
}

// The last sixth of the training set is held out: 10,000 images of Fashion-MNIST's.
Data load_data(const fs::path& folder, torch::Device device) {
  tune::vision::Images images = tune::vision::read_training_set(folder.lexically_normal());
  const torch::Tensor pixels =
      torch::from_blob(images.pixels.data(), {images.count, images.pixels_each}, torch::kUInt8)
          .to(device, torch::kUInt8, /*non_blocking=*/false, /*copy=*/true);
  const torch::Tensor labels = torch::from_blob(images.labels.data(), {images.count}, torch::kUInt8)
                                   .to(device, torch::kLong);
  const std::int64_t cut = images.count - std::max<std::int64_t>(images.count / 6, 1);
  return {.training = {.pixels = pixels.slice(0, 0, cut), .labels = labels.slice(0, 0, cut)},
          .validation = {.pixels = pixels.slice(0, cut), .labels = labels.slice(0, cut)},
          .classes = std::ranges::max(images.labels) + 1};
}

nn::Sequential make_net(const tune::Config& config, const Data& data) {
  const int width = config.get("model/width", 128, 1, 65536);
  const int depth = config.get("model/depth", 1, 0, 1000);
  const double dropout = config.get("model/dropout", 0.0, 0.0, 1.0);
  nn::Sequential net;
  std::int64_t inputs = data.training.pixels.size(1);
  for (int layer = 0; layer < depth; ++layer) {
    net->push_back(nn::Linear(std::exchange(inputs, width), width));
    net->push_back(nn::ReLU());
    net->push_back(nn::Dropout(dropout));
  }
  net->push_back(nn::Linear(inputs, data.classes));
  return net;
}

std::unique_ptr<optim::Optimizer> make_optimizer(const tune::Config& config,
                                                 const std::vector<torch::Tensor>& parameters) {
  const auto lr = config.get<double>("lr", 1e-3);
  const auto weight_decay = config.get<double>("weight_decay", 0);
  const auto kind = config.get<std::string>("optimizer/kind", "adam");
  if (kind == "adam") {
    return std::make_unique<optim::Adam>(parameters,
                                         optim::AdamOptions(lr).weight_decay(weight_decay));
  }
  if (kind == "adamw") {
    return std::make_unique<optim::AdamW>(parameters,
                                          optim::AdamWOptions(lr).weight_decay(weight_decay));
  }
  if (kind == "sgd") {
    const auto momentum = config.get<double>("optimizer/momentum", 0.9);
    return std::make_unique<optim::SGD>(
        parameters, optim::SGDOptions(lr).momentum(momentum).weight_decay(weight_decay));
  }
  throw tune::Error(fmt::format(
      R"(parameter "optimizer/kind" is "{}", but must be "adam", "adamw" or "sgd".)", kind));
}

torch::Tensor scaled(const torch::Tensor& pixels) { return pixels.to(torch::kFloat).div_(255); }

torch::Tensor train_one_epoch(nn::Sequential& net, optim::Optimizer& optimizer, const Split& split,
                              std::int64_t batch_size) {
  net->train();
  const std::int64_t count = split.labels.size(0);
  // Shuffled on the host, so that the order is the same on every device.
  const torch::Tensor order = torch::randperm(count, torch::kLong).to(split.labels.device());
  torch::Tensor total = torch::zeros({}, split.labels.device());
  for (const torch::Tensor& batch : order.split(batch_size)) {
    const torch::Tensor logits = net->forward(scaled(split.pixels.index_select(0, batch)));
    const torch::Tensor loss =
        torch::cross_entropy_loss(logits, split.labels.index_select(0, batch));
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    total.add_(loss.detach(), batch.size(0));
  }
  return total / count;
}

tune::Metrics evaluate(nn::Sequential& net, const Split& split) {
  const torch::NoGradGuard no_grad;
  net->eval();
  const torch::Tensor logits = net->forward(scaled(split.pixels));
  return {{"accuracy", logits.argmax(1).eq(split.labels).to(torch::kDouble).mean()},
          {"loss", torch::cross_entropy_loss(logits, split.labels)}};
}

void train(tune::Trial& trial) {
  const tune::Config& config = trial.config();
  config.allow_only({"lr", "lr_decay", "weight_decay", "batch_size", "epochs", "data_dir",
                     "model/width", "model/depth", "model/dropout", "optimizer/kind",
                     "optimizer/momentum"});
  // Nothing follows its loop, so it gains nothing by going on past a limit.
  tune::detail::mark_endless(trial);
  const torch::Device device(trial.device());
  const auto folder = config.get<std::string>("data_dir", installed_data());
  const Data& data = trial.cached(folder, [&] { return load_data(folder, device); });
  const int batch_size = config.get("batch_size", 128, 1, 1 << 30);
  const int epochs = config.get("epochs", 100, 1, 1 << 30);
  const double lr_decay = config.get("lr_decay", 1.0, 0.0, 1.0);

  nn::Sequential net = make_net(config, data);
  net->to(device);
  const auto optimizer = make_optimizer(config, net->parameters());
  const auto tracked = trial.track("model", tune::TorchState(net, *optimizer));

  while (trial.iteration() < epochs) {
    optim::OptimizerOptions& options = optimizer->param_groups().front().options();
    const torch::Tensor train_loss = train_one_epoch(net, *optimizer, data.training, batch_size);
    tune::Metrics metrics = evaluate(net, data.validation);
    metrics.set("train_loss", train_loss);
    metrics.set("lr", options.get_lr());
    options.set_lr(options.get_lr() * lr_decay);
    trial.report(metrics);
  }
}

}  // namespace

int main(int argc, char** argv) {
  // The moments of dead units decay into denormal numbers, which are slow on a CPU.
  at::Context::setFlushDenormal(true);
  return tune::serve(argc, argv, {{"fashion_mlp", train}});
}
