#pragma once

#include <map>
#include <string>
#include <vector>

#include "tune/formats/safetensors.hpp"

namespace tune {

/// One module of a tracked state, as its own `state_dict` has it.
struct ModuleWeights {
  /// The name that it was tracked under, or that it has in its TorchState.
  std::string name;
  /// Without what torch.compile and DistributedDataParallel add to the names.
  std::map<std::string, safetensors::Tensor> tensors;
  /// The entries that are no dense tensors, such as those of `get_extra_state`.
  std::vector<std::string> left_out;
};

/// The modules in a state.safetensors, from C++ or from Python. They point into `saved`.
std::vector<ModuleWeights> modules_in(const safetensors::Contents& saved);

}  // namespace tune
