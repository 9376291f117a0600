// A multilayer perceptron on Fashion-MNIST. An iteration is one epoch; docs/trainables.md lists the
// parameters.

#include <fmt/format.h>
#include <torch/torch.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "trainables/torch/freed_memory.hpp"
#include "trainables/torch/lane_tensors.hpp"
#include "trainables/torch/stacked_mlp.hpp"
#include "trainables/vision/idx.hpp"
#include "tune/core/random.hpp"
#include "tune/torch.hpp"

namespace {

namespace fs = std::filesystem;
namespace nn = torch::nn;
namespace optim = torch::optim;
using torch::Tensor;

struct Split {
  // Bytes, which take a quarter of the memory. Each row begins with 255, for the biases.
  torch::Tensor pixels;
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
  const torch::Tensor read =
      torch::from_blob(images.pixels.data(), {images.count, images.pixels_each}, torch::kUInt8);
  const torch::Tensor pixels = torch::constant_pad_nd(read, {1, 0}, 255).to(device);
  const torch::Tensor labels = torch::from_blob(images.labels.data(), {images.count}, torch::kUInt8)
                                   .to(device, torch::kLong);
  const std::int64_t cut = images.count - std::max<std::int64_t>(images.count / 6, 1);
  return {.training = {.pixels = pixels.slice(0, 0, cut), .labels = labels.slice(0, 0, cut)},
          .validation = {.pixels = pixels.slice(0, cut), .labels = labels.slice(0, cut)},
          .classes = std::ranges::max(images.labels) + 1};
}

tune::MlpShape shape_of(const tune::Config& config, const Data& data) {
  std::vector<std::int64_t> sizes(config.get("model/depth", 1, 0, 1000) + 2,
                                  config.get("model/width", 128, 1, 65536));
  sizes.front() = data.training.pixels.size(1) - 1;
  sizes.back() = data.classes;
  return {.sizes = sizes};
}

// It holds the weights, under the names that a checkpoint has. A StackedMlp does the arithmetic.
nn::Sequential make_net(const tune::MlpShape& shape, double dropout, torch::Device device) {
  nn::Sequential net;
  for (std::size_t layer = 1; layer < shape.sizes.size(); ++layer) {
    if (layer > 1) {
      net->push_back(nn::ReLU());
      net->push_back(nn::Dropout(dropout));
    }
    net->push_back(nn::Linear(shape.sizes[layer - 1], shape.sizes[layer]));
  }
  net->to(device);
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

const Data& data_for(tune::Trial& trial) {
  trial.config().allow_only({"lr", "lr_decay", "weight_decay", "batch_size", "epochs", "data_dir",
                             "model/width", "model/depth", "model/dropout", "optimizer/kind",
                             "optimizer/momentum"});
  const auto folder = trial.config().get<std::string>("data_dir", installed_data());
  return trial.cached(folder, [&] { return load_data(folder, torch::Device(trial.device())); });
}

// From [..., samples, pixels] of bytes to the inputs of a StackedMlp.
Tensor inputs_of(const Tensor& pixels) { return pixels.to(torch::kFloat).mul_(1.0 / 255).mT(); }

// Each lane's masks, from its own stream of random numbers.
class Dropout {
 public:
  Dropout(std::vector<double> rates, std::vector<tune::Random> streams)
      : rates_(std::move(rates)), streams_(std::move(streams)) {}

  std::vector<Tensor> masks(const tune::MlpShape& shape, std::int64_t samples,
                            torch::Device device) {
    if (std::ranges::max(rates_) == 0) return {};
    const Tensor all = tune::staging_for(
        device, {std::ssize(rates_), std::ssize(shape.sizes) - 2, shape.sizes[1], samples});
    const auto each = static_cast<std::size_t>(all[0].numel());
    for (std::size_t lane = 0; lane < rates_.size(); ++lane)
      fill({all.data_ptr<float>() + (lane * each), each}, rates_[lane], streams_[lane]);
    return tune::send_to(device, all).unbind(1);
  }

 private:
  // One draw of 64 bits decides four units.
  static void fill(std::span<float> mask, double rate, tune::Random& stream) {
    const auto least_kept = static_cast<std::uint64_t>(rate * 65536);
    const float factor = rate < 1 ? static_cast<float>(1 / (1 - rate)) : 0;
    std::uint64_t bits = 0;
    for (std::size_t unit = 0; unit < mask.size(); ++unit, bits >>= 16U) {
      if (unit % 4 == 0) bits = stream.bits();
      mask[unit] = factor * static_cast<float>((bits & 65535U) >= least_kept);
    }
  }

  std::vector<double> rates_;
  std::vector<tune::Random> streams_;
};

class Classifier final : public tune::Lane {
 public:
  static std::vector<std::string> shared() {
    return {"data_dir", "batch_size", "model/width", "model/depth", "optimizer/kind"};
  }

  explicit Classifier(tune::Trial& trial)
      : Lane(trial),
        data_(&data_for(trial)),
        tracked_(trial.track("model", tune::TorchState(net_, *optimizer_))) {}

  [[nodiscard]] bool is_done() const override { return iteration() >= epochs_; }
  [[nodiscard]] std::size_t most_at_once() const override {
    return shape_.best_stack(device_, 1, batch_size_);
  }

  static void step(std::span<Classifier* const> lanes) {
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    const Classifier& first = *lanes.front();
    tune::StackedOptimizer optimizer(
        tune::each_of(lanes, [](Classifier* lane) { return lane->optimizer_.get(); }),
        first.shape_.layout());
    tune::StackedMlp net(first.shape_, optimizer.values(), optimizer.gradient());
    const Tensor train_loss = train_one_epoch(lanes, net, optimizer);
    const auto [loss, right] = first.evaluate(net, std::ssize(lanes));
    const Tensor figures = torch::cat({train_loss, loss, right}, 1).cpu();

    std::int64_t parameters = 0;
    for (const Tensor& each : first.net_->parameters()) parameters += each.numel();
    for (std::int64_t row = 0; Classifier* lane : lanes) {
      const Tensor own = figures[row++];
      optim::OptimizerOptions& options = lane->optimizer_->param_groups().front().options();
      lane->report({{"train_loss", own[0]},
                    {"loss", own[1]},
                    {"accuracy", own[2].item<double>() /
                                     static_cast<double>(first.data_->validation.labels.size(0))},
                    {"lr", options.get_lr()},
                    {"parameters", parameters}});
      options.set_lr(options.get_lr() * lane->lr_decay_);
    }
  }

 private:
  // Returns each lane's mean loss.
  static Tensor train_one_epoch(std::span<Classifier* const> lanes, tune::StackedMlp& net,
                                tune::StackedOptimizer& optimizer) {
    const Classifier& first = *lanes.front();
    const Split& split = first.data_->training;
    const auto generator = [](Classifier* lane) { return tune::step_generator(*lane); };
    const auto stream = [](Classifier* lane) { return tune::Random(lane->step_seed()); };
    const Tensor order = tune::LaneRandom(tune::each_of(lanes, generator), first.device_)
                             .permutation(split.labels.size(0));
    Dropout dropout(tune::each_of(lanes, &Classifier::dropout_), tune::each_of(lanes, stream));
    const Tensor labels = split.labels.take(order).unsqueeze(1);
    // Made once: small tensors that stay would scatter each minibatch's large ones over the heap.
    const Tensor likelihoods = torch::empty_like(labels, torch::kFloat);
    const Tensor minus_ones = torch::full({1}, -1.F, first.device_);

    for (std::int64_t done = 0; const Tensor& batch : order.split(first.batch_size_, 1)) {
      const std::int64_t samples = batch.size(1);
      const Tensor wanted = labels.narrow(2, done, samples);
      Tensor found = likelihoods.narrow(2, done, samples);
      done += samples;
      const Tensor pixels =
          split.pixels.index_select(0, batch.flatten()).unflatten(0, batch.sizes());
      const Tensor logs =
          net.forward(inputs_of(pixels), dropout.masks(first.shape_, samples, first.device_))
              .log_softmax(1);
      torch::gather_out(found, logs, 1, wanted);
      // The cross-entropy's gradient: the probabilities, less 1 at the label.
      net.backward(logs.exp_().scatter_add_(1, wanted, minus_ones.expand_as(wanted)),
                   1.0 / static_cast<double>(samples));
      optimizer.step();
    }
    return -likelihoods.mean(2);
  }

  // Returns each lane's mean loss, and how many images it gets right.
  [[nodiscard]] std::pair<Tensor, Tensor> evaluate(tune::StackedMlp& net,
                                                   std::int64_t lanes) const {
    const Split& split = data_->validation;
    std::vector<Tensor> parts;
    for (const Tensor& pixels : split.pixels.split(device_.is_cpu() ? 250 : 2500))
      parts.push_back(net.forward(inputs_of(pixels).expand({lanes, -1, -1})).log_softmax(1));
    const Tensor logs = torch::cat(parts, 2);
    const Tensor labels = split.labels.expand({lanes, 1, -1});
    return {-logs.gather(1, labels).mean(2),
            logs.argmax(1, true).eq(labels).sum(2, false, torch::kFloat)};
  }

  const Data* data_;
  torch::Device device_{device()};
  std::int64_t batch_size_ = config().get("batch_size", 128, 1, 1 << 30);
  std::int64_t epochs_ = config().get("epochs", 100, 1, 1 << 30);
  double lr_decay_ = config().get("lr_decay", 1.0, 0.0, 1.0);
  double dropout_ = config().get("model/dropout", 0.0, 0.0, 1.0);
  tune::MlpShape shape_ = shape_of(config(), *data_);
  nn::Sequential net_ = make_net(shape_, dropout_, device_);
  std::unique_ptr<optim::Optimizer> optimizer_ = make_optimizer(config(), net_->parameters());
  tune::Tracked tracked_;
};

}  // namespace

int main(int argc, char** argv) {
  // The moments of dead units decay into denormal numbers, which are slow on a CPU.
  at::Context::setFlushDenormal(true);
  tune::keep_freed_memory();
  return tune::serve(argc, argv, {{"fashion_mlp", tune::stacked<Classifier>()}});
}
