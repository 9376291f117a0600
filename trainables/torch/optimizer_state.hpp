#pragma once

#include <torch/optim/optimizer.h>

#include <functional>
#include <map>
#include <string>

#include "trainables/torch/tensor_archive.hpp"
#include "tune/core/json.hpp"

namespace tune {

/// An optimizer, as one part of a TorchState.
struct OptimizerSlot {
  std::string name;
  torch::optim::Optimizer& optimizer;
  /// From `optimizer_options`, when it was added.
  const Json& declared;
  /// The names of the state's tensors, by their TensorImpl. Other parameters go by position.
  const std::map<const void*, std::string>& tensor_names;
};

/// Each group's options. Throws an Error for a kind of optimizer that cannot be saved.
Json optimizer_options(torch::optim::Optimizer& optimizer);

/// Adds the moments to `tensors`, and returns everything else.
Json save_optimizer(const OptimizerSlot& slot, NamedTensors& tensors);

/// Checks what was saved and puts its moments on their parameters' devices. The optimizer changes
/// only when the result is called.
std::function<void()> prepare_optimizer(const OptimizerSlot& slot, const Json& saved,
                                        const TensorArchive& archive);

}  // namespace tune
