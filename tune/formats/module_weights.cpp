#include "tune/formats/module_weights.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "tune/core/json.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

using Tensors = std::map<std::string, safetensors::Tensor>;

std::vector<ModuleWeights> in_torch_state(const safetensors::Contents& saved) {
  std::vector<ModuleWeights> modules;
  const Json description = parse_json(saved.description);
  for (const auto& [name, part] : description.at("parts").get_ref<const Json::object_t&>()) {
    if (part.at("kind") != "model") continue;
    ModuleWeights& module = modules.emplace_back(ModuleWeights{.name = name});
    for (const auto& [key, tensor] : saved.tensors) {
      if (key.starts_with(name + '.')) module.tensors[key.substr(name.size() + 1)] = tensor;
    }
  }
  return modules;
}

// A submodule may be called "module" too, so that goes only where it wraps the whole.
Tensors unwrapped(const Tensors& tensors) {
  std::vector<std::pair<std::vector<std::string>, safetensors::Tensor>> entries;
  for (const auto& [key, tensor] : tensors) {
    std::vector<std::string>& path = entries.emplace_back(split(key, '.'), tensor).first;
    std::erase(path, "_orig_mod");
    std::erase(path, "_checkpoint_wrapped_module");
  }
  const bool is_parallel = std::ranges::all_of(
      entries, [](const auto& each) { return each.first.size() > 1 && each.first[0] == "module"; });
  Tensors plain;
  for (const auto& [path, tensor] : entries) {
    plain[fmt::to_string(fmt::join(path.begin() + (is_parallel ? 1 : 0), path.end(), "."))] =
        tensor;
  }
  return plain;
}

// trainables/python/tune/_state/tree.py writes the state. Only a module's has the versions of its
// layers, unless its own `state_dict` has made a new dict of tensors.
std::vector<ModuleWeights> in_python_state(const safetensors::Contents& saved) {
  // Python writes NaN as a bare word, as in a scheduler's state, and that is no JSON.
  Json description = Json::parse(saved.python_description, nullptr, false);
  if (description.contains("stored_as"))
    description = Json::parse(saved.tensors.at(description.at("stored_as")).bytes, nullptr, false);
  const Json* mapping = find_path(description, "state/ordered_dict");
  if (mapping == nullptr) mapping = find_path(description, "state/dict");
  if (mapping == nullptr) return {};

  ModuleWeights module{.name = description.at("name")};
  for (const Json& pair : mapping->at(0)) {
    if (!pair.at(0).is_string()) return {};
    if (pair.at(1).contains("tensor")) {
      module.tensors[pair.at(0)] = saved.tensors.at(pair.at(1).at("tensor"));
    } else {
      module.left_out.push_back(pair.at(0));
    }
  }
  if (mapping->at(1).is_null() && !module.left_out.empty()) return {};
  module.tensors = unwrapped(module.tensors);
  return {std::move(module)};
}

}  // namespace

std::vector<ModuleWeights> modules_in(const safetensors::Contents& saved) {
  std::vector<ModuleWeights> modules;
  if (!saved.description.empty()) modules = in_torch_state(saved);
  if (!saved.python_description.empty()) modules = in_python_state(saved);
  std::erase_if(modules, [](const ModuleWeights& each) { return each.tensors.empty(); });
  return modules;
}

}  // namespace tune
