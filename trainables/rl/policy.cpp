#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tune/formats/policy_network.hpp"
#include "tune/rl.hpp"

namespace tune::rl {
namespace {

std::vector<float> forward(const PolicyNetwork::Layer& layer, const std::vector<float>& inputs) {
  std::vector<float> outputs = layer.bias;
  for (auto row = layer.weight.begin(); float& output : outputs) {
    output = std::transform_reduce(inputs.begin(), inputs.end(), row, output);
    row += std::ssize(inputs);
  }
  return outputs;
}

}  // namespace

Policy::Policy(const std::filesystem::path& checkpoint)
    : network_(std::make_shared<PolicyNetwork>(PolicyNetwork::read(
          exists(checkpoint / "checkpoint") ? checkpoint / "checkpoint" : checkpoint))) {}

std::vector<double> Policy::act(std::span<const float> observation) const {
  const PolicyNetwork& network = *network_;
  if (std::ssize(observation) != network.layers.front().inputs()) {
    throw Error(fmt::format("the observation has {} numbers, but the policy takes {}.",
                            observation.size(), network.layers.front().inputs()));
  }
  std::vector<float> values(observation.begin(), observation.end());
  for (std::size_t i = 0; i < network.mean.size(); ++i) {
    values[i] = std::clamp((values[i] - network.mean[i]) / network.deviation[i],
                           -PolicyNetwork::filter_clip, PolicyNetwork::filter_clip);
  }
  for (const PolicyNetwork::Layer& layer : network.layers) {
    values = forward(layer, values);
    if (&layer == &network.layers.back()) break;
    for (float& value : values) value = network.is_tanh ? std::tanh(value) : std::max(value, 0.F);
  }
  if (network.head == PolicyNetwork::Head::argmax)
    return {static_cast<double>(std::ranges::max_element(values) - values.begin())};

  std::vector<double> action(values.begin(), values.end());
  for (std::size_t i = 0; i < action.size(); ++i) {
    const double unit = network.head == PolicyNetwork::Head::clip ? std::clamp(action[i], -1.0, 1.0)
                                                                  : std::tanh(action[i]);
    action[i] = (unit * network.scale[i]) + network.offset[i];
  }
  return action;
}

}  // namespace tune::rl
