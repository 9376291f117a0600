#include "trainables/rl/mlp.hpp"

#include <fmt/format.h>
#include <torch/torch.h>

#include <algorithm>
#include <numbers>

namespace tune::rl {
namespace {

using torch::Tensor;
using torch::autograd::AutogradContext;
using Tensors = std::vector<Tensor>;

// The inputs, and then what each layer gives. `parameters` are each layer's weight and bias.
Tensors activations(const Tensor& inputs, at::TensorList parameters, bool is_tanh) {
  const at::AutoDispatchBelowADInplaceOrView no_bookkeeping;
  Tensors all{inputs};
  for (std::size_t i = 0; i < parameters.size(); i += 2) {
    const bool is_hidden = i + 2 < parameters.size();
    // tanh(x) is 2 sigmoid(2x) - 1, which takes a third of the time of MKL's tanh on AMD.
    const double gain = is_hidden && is_tanh ? 2 : 1;
    const Tensor values =
        torch::addmm(parameters[i + 1], all.back(), parameters[i].t(), gain, gain);
    if (is_hidden) is_tanh ? values.sigmoid_().add_(values).sub_(1) : values.relu_();
    all.push_back(values);
  }
  return all;
}

// The whole network as one node of the graph. At these sizes, a node for each operation costs more
// than the arithmetic.
struct Pass : torch::autograd::Function<Pass> {
  static Tensor forward(AutogradContext* context, const Tensor& inputs, at::TensorList parameters,
                        bool is_tanh) {
    Tensors saved = activations(inputs, parameters, is_tanh);
    Tensor outputs = std::move(saved.back());
    saved.pop_back();
    for (std::size_t i = 0; i < parameters.size(); i += 2) saved.push_back(parameters[i]);
    context->save_for_backward(std::move(saved));
    context->saved_data["is_tanh"] = is_tanh;
    return outputs;
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): libtorch's signature
  static Tensors backward(AutogradContext* context, Tensors from_above) {
    const Tensors saved = context->get_saved_variables();
    const at::AutoDispatchBelowADInplaceOrView no_bookkeeping;
    const std::size_t layers = saved.size() / 2;
    const bool is_tanh = context->saved_data["is_tanh"].toBool();
    Tensors gradients((2 * layers) + 2);
    Tensor flow = from_above.front();
    for (std::size_t layer = layers; layer-- > 0;) {
      const Tensor& input = saved[layer];
      if (context->needs_input_grad((2 * layer) + 1))
        gradients[(2 * layer) + 1] = flow.t().mm(input);
      if (context->needs_input_grad((2 * layer) + 2)) gradients[(2 * layer) + 2] = flow.sum(0);
      if (layer == 0) break;
      flow = flow.mm(saved[layers + layer]);
      is_tanh ? torch::tanh_backward_out(flow, flow, input)
              : torch::threshold_backward_out(flow, flow, input, 0);
    }
    if (context->needs_input_grad(0)) gradients.front() = flow.mm(saved[layers]);
    return gradients;
  }
};

}  // namespace

Shape::Shape(const Config& config, std::int64_t default_width, const char* default_activation)
    : widths(config.get("model/fcnet_hiddens", std::vector(2, default_width))) {
  if (std::ranges::any_of(widths, [](std::int64_t width) { return width < 1; })) {
    throw Error("parameter \"model/fcnet_hiddens\" must list widths of at least 1.");
  }
  const std::string activation = config.get("model/fcnet_activation", default_activation);
  is_tanh = activation == "tanh";
  if (!is_tanh && activation != "relu") {
    throw Error(
        fmt::format(R"(parameter "model/fcnet_activation" is "{}", but must be "tanh" or "relu".)",
                    activation));
  }
}

Mlp::Mlp(std::int64_t inputs, const Shape& shape, std::int64_t outputs) : is_tanh_(shape.is_tanh) {
  std::vector<std::int64_t> widths = shape.widths;
  widths.push_back(outputs);
  for (const std::int64_t width : widths) {
    layers_.emplace_back(register_module(std::to_string(layers_.size()),
                                         torch::nn::Linear(std::exchange(inputs, width), width)));
  }
}

Tensor Mlp::operator()(const Tensor& inputs) const {
  Tensors parameters;
  for (const torch::nn::Linear& layer : layers_)
    parameters.insert(parameters.end(), {layer->weight, layer->bias});
  if (torch::GradMode::is_enabled())
    return Pass::apply(inputs, at::TensorList(parameters), is_tanh_);
  return activations(inputs, parameters, is_tanh_).back();
}

void Mlp::make_orthogonal(double output_gain) {
  for (const torch::nn::Linear& layer : layers_) {
    torch::nn::init::orthogonal_(layer->weight,
                                 &layer == &output() ? output_gain : std::numbers::sqrt2);
    torch::nn::init::zeros_(layer->bias);
  }
}

}  // namespace tune::rl
