#include "tune/formats/onnx.hpp"

#include <fmt/format.h>

#include <optional>
#include <utility>
#include <vector>

#include "tune/formats/protobuf.hpp"

// The field numbers are those of onnx.proto.

namespace tune {
namespace {

using protobuf::Message;

constexpr std::uint64_t float32 = 1;
constexpr std::uint64_t int64 = 7;
// Both are of ONNX 1.8, so that old runtimes load it too.
constexpr std::uint64_t ir_version = 7;
constexpr std::uint64_t opset = 13;

Message batch_of(std::string_view name, std::uint64_t type, std::optional<std::int64_t> size) {
  Message shape = Message().message(1, Message().text(2, "batch"));
  if (size) shape.repeat(1, Message().integer(1, *size));
  return Message().text(1, name).message(
      2, Message().message(1, Message().integer(1, type).message(2, shape)));
}

// Nodes of which each takes the output of the one before.
class Chain {
 public:
  struct Constant {
    std::vector<float> values;
    std::vector<std::int64_t> shape;
  };
  using Attribute = std::pair<std::string_view, std::uint64_t>;

  void add(std::string_view operation, const std::vector<Constant>& constants = {},
           const std::vector<Attribute>& attributes = {}) {
    constexpr std::uint64_t is_integer = 2;
    const std::string name = fmt::format("{}_{}", operation, count_++);
    Message node = Message().text(1, last_);
    for (int index = 0; const Constant& constant : constants)
      node = Message(std::move(node).text(1, store(fmt::format("{}_{}", name, index++), constant)));
    for (const auto& [key, value] : attributes)
      node.repeat(5, Message().text(1, key).integer(3, value).integer(20, is_integer));
    last_ = name;
    graph_.repeat(1, std::move(node).text(2, name).text(3, name).text(4, operation));
  }

  Message finish(std::string_view output) && {
    return std::move(graph_).message(1,
                                     Message().text(1, last_).text(2, output).text(4, "Identity"));
  }

 private:
  std::string store(std::string name, const Constant& constant) {
    Message tensor;
    for (const std::int64_t extent : constant.shape)
      tensor = Message(std::move(tensor).integer(1, extent));
    const std::string_view bytes(reinterpret_cast<const char*>(constant.values.data()),
                                 constant.values.size() * sizeof(float));
    graph_.repeat(5, std::move(tensor).integer(2, float32).text(8, name).text(9, bytes));
    return name;
  }

  Message graph_;
  std::string last_ = "observation";
  int count_ = 0;
};

Chain::Constant row(const std::vector<float>& values) {
  return {.values = values, .shape = {std::ssize(values)}};
}

void clip(Chain& chain, float bound) {
  chain.add("Clip", {{.values = {-bound}}, {.values = {bound}}});
}

}  // namespace

std::string to_onnx(const PolicyNetwork& network) {
  using Head = PolicyNetwork::Head;
  Chain chain;
  if (!network.mean.empty()) {
    chain.add("Sub", {row(network.mean)});
    chain.add("Div", {row(network.deviation)});
    clip(chain, PolicyNetwork::filter_clip);
  }
  for (const PolicyNetwork::Layer& layer : network.layers) {
    if (&layer != network.layers.data()) chain.add(network.is_tanh ? "Tanh" : "Relu");
    chain.add(
        "Gemm",
        {{.values = layer.weight, .shape = {layer.outputs(), layer.inputs()}}, row(layer.bias)},
        {{"transB", 1}});
  }
  Message action = batch_of("action", int64, std::nullopt);
  if (network.head == Head::argmax) {
    chain.add("ArgMax", {}, {{"axis", 1}, {"keepdims", 0}});
  } else {
    network.head == Head::clip ? clip(chain, 1) : chain.add("Tanh");
    chain.add("Mul", {row(network.scale)});
    chain.add("Add", {row(network.offset)});
    action = batch_of("action", float32, std::ssize(network.scale));
  }
  const Message graph =
      std::move(chain)
          .finish("action")
          .text(2, "policy")
          .message(11, batch_of("observation", float32, network.layers.front().inputs()))
          .message(12, action);
  return Message()
      .integer(1, ir_version)
      .text(2, "tune")
      .message(7, graph)
      .message(8, Message().integer(2, opset))
      .bytes();
}

}  // namespace tune
