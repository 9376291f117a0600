#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <optional>

// How many kernels PyTorch's CUDA back end launches for an op, read from its source. What cuBLAS,
// cuDNN and CUB launch inside one call counts as one, so this is a lower bound.

namespace simulated_cuda {

using Arguments = c10::ArrayRef<c10::IValue>;

std::int64_t launches_of(const c10::FunctionSchema& op, Arguments arguments);

/// For a _foreach op or a fused optimizer. Nothing if CUDA would loop over the tensors, as it does
/// where their types, devices or strides differ.
std::optional<std::int64_t> launches_over_lists(const c10::FunctionSchema& op, Arguments arguments);

}  // namespace simulated_cuda
