#include "tune/formats/policy_network.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <string>

#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/formats/safetensors.hpp"

// The names here are those that trainables/rl saves under.

namespace tune {
namespace {

namespace fs = std::filesystem;

constexpr const char* model_file = "model/state.safetensors";

std::vector<float> floats_of(const safetensors::Contents& saved, const std::string& name) {
  const auto found = saved.tensors.find(name);
  if (found == saved.tensors.end() || found->second.dtype != "F32" || found->second.bytes.empty())
    throw Error(fmt::format("it has no float32 tensor \"{}\"", name));
  const std::string_view bytes = found->second.bytes;
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

// A checkpoint of format 1 does not name its activation. Its config does, which lies beside it in a
// trial's folder and in that of `tune best --save`.
bool is_tanh(const fs::path& checkpoint, const Json& notes, bool is_ppo) {
  if (notes.contains("activation")) return notes.at("activation") == "tanh";
  for (const char* name : {"../params.json", "../config.json"}) {
    if (!fs::exists(checkpoint / name)) continue;
    const Json config = parse_json(read_file(checkpoint / name));
    const Json* activation = find_path(config, "model/fcnet_activation");
    return activation != nullptr ? *activation == "tanh" : is_ppo;
  }
  throw Error("it is from tune 0.1.0, and so needs its trial's params.json in the folder above");
}

void read_filter(const Json& filter, PolicyNetwork& network) {
  if (filter.is_null()) return;
  filter.at("mean").get_to(network.mean);
  for (const double squares : filter.at("squares")) {
    network.deviation.push_back(
        static_cast<float>(std::sqrt(squares / filter.at("count").get<double>()) + 1e-8));
  }
}

void check_sizes(const PolicyNetwork& network) {
  if (network.layers.empty()) throw Error("it has no actor");
  std::int64_t size = network.layers.front().inputs();
  bool fits = network.mean.size() == network.deviation.size() &&
              (network.mean.empty() || std::ssize(network.mean) == size);
  for (const PolicyNetwork::Layer& layer : network.layers) {
    fits = fits && std::ssize(layer.weight) == size * layer.outputs();
    size = layer.outputs();
  }
  if (!fits || network.scale.size() != network.offset.size() || std::ssize(network.scale) > size)
    throw Error("the sizes of its tensors do not fit together");
}

PolicyNetwork read_network(const fs::path& checkpoint) {
  if (!PolicyNetwork::is_in(checkpoint)) throw Error("it is no checkpoint of ppo, ddpg or sac");
  const safetensors::File file(checkpoint / model_file);
  const safetensors::Contents& saved = file.contents();
  const fs::path notes_file = checkpoint / "environments/runner.json";
  const Json notes = fs::exists(notes_file) ? parse_json(read_file(notes_file)) : Json::object();
  const bool is_ppo = saved.tensors.contains("actor.net.0.weight");

  PolicyNetwork network{.is_tanh = is_tanh(checkpoint, notes, is_ppo)};
  read_filter(notes.value("observation_filter", Json()), network);
  while (true) {
    const std::string name = fmt::format("actor.{}{}", is_ppo ? "net." : "", network.layers.size());
    if (!saved.tensors.contains(name + ".weight")) break;
    network.layers.push_back(
        {.weight = floats_of(saved, name + ".weight"), .bias = floats_of(saved, name + ".bias")});
  }
  const std::string action = is_ppo ? "actor.action" : "action";
  if (saved.tensors.contains(action + ".scale")) {
    network.head = is_ppo ? PolicyNetwork::Head::clip : PolicyNetwork::Head::tanh;
    network.scale = floats_of(saved, action + ".scale");
    network.offset = floats_of(saved, action + ".offset");
  }
  check_sizes(network);
  if (!network.scale.empty()) {
    // SAC's further outputs are the deviations that it explores with.
    PolicyNetwork::Layer& last = network.layers.back();
    last.weight.resize(network.scale.size() * last.inputs());
    last.bias.resize(network.scale.size());
  }
  return network;
}

}  // namespace

bool PolicyNetwork::is_in(const fs::path& checkpoint) {
  const fs::path of_runner = checkpoint / "environments/state.safetensors";
  return fs::exists(checkpoint / model_file) && fs::exists(of_runner) &&
         safetensors::File(of_runner).contents().description.find("\"copies\"") !=
             std::string::npos;
}

PolicyNetwork PolicyNetwork::read(const fs::path& checkpoint) try {
  return read_network(checkpoint);
} catch (const std::exception& error) {
  throw Error(fmt::format("cannot load a policy from {}: {}.", checkpoint.string(), error.what()));
}

}  // namespace tune
