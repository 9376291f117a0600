#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "tune/core/text.hpp"

namespace tune {

/// What an error's text points to, from the least specific to the most.
enum class Symptom : std::uint8_t { none, found_by_check, no_space, gpu_error, gpu_out_of_memory };

/// This file has the only code that reads an error's text. Going by the text serves every language
/// and library.
constexpr Symptom classify_error(std::string_view error) {
  const auto mentions = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [&](std::string_view phrase) {
      return error.find(phrase) != std::string_view::npos;
    });
  };
  if (mentions({// PyTorch. On a MIG instance its allocator fails while it words the message.
                "CUDA out of memory", "allowed memory. (out of memory)",
                "NVML_SUCCESS == r INTERNAL ASSERT FAILED",
                // CUDA's own text and codes, as PyTorch, Triton, NCCL and others pass them on.
                "CUDA error: out of memory", "CUDA driver error: out of memory",
                "[CUDA]: out of memory", "Cuda failure 'out of memory'",
                "Cuda failure 2 'out of memory'", "CUDA failure 2: out of memory",
                "[CUDA] out of memory", "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY",
                // A library that finds no room for its handle or workspace.
                "_STATUS_ALLOC_FAILED", "ALLOCATION_FAILED", "CUBLAS_STATUS_NOT_INITIALIZED",
                "CUDNN_STATUS_NOT_INITIALIZED", "when calling `cusolverDnCreate",
                // JAX and TensorFlow.
                "RESOURCE_EXHAUSTED: Out of memory", "RESOURCE_EXHAUSTED: Failed to allocate",
                "RESOURCE_EXHAUSTED: Error allocating", "ResourceExhaustedError",
                "OOM when allocating",
                // CuPy, RAPIDS, XGBoost and ONNX Runtime.
                "Out of memory allocating", "std::bad_alloc: out_of_memory",
                "Memory allocation error on worker",
                "Failed to allocate memory for requested buffer"})) {
    return Symptom::gpu_out_of_memory;
  }
  if (mentions(
          {"CUDA error", "CUDA driver error", "CUDA_ERROR_", "cudaError", "Error [CUDA]",
           "CUBLAS_STATUS_", "CUDNN_STATUS_", "cuDNN error", "NCCL error",
           // CUDA did not start, as while an MPS server recovers. It never will in that process.
           "from cudaGetDeviceCount()", "CUDA driver initialization failed",
           "No CUDA GPUs are available", "but CUDA cannot use it"})) {
    return Symptom::gpu_error;
  }
  // tune's own check sees this only in some attempts, so a retry could hide it.
  if (mentions({"changes between report() and the top of the loop"}))
    return Symptom::found_by_check;
  return mentions({"No space left on device", "Disk quota exceeded", "File too large",
                   "File size limit exceeded"})
             ? Symptom::no_space
             : Symptom::none;
}

/// What like errors share: the type, and the first line without its numbers.
inline std::array<std::string, 2> signatures_of(std::string_view error) {
  std::string words = headline(error);
  std::erase_if(words, [](char letter) { return letter >= '0' && letter <= '9'; });
  const std::size_t colon = words.find(':');
  return {colon == std::string::npos ? "" : words.substr(0, colon), words};
}

}  // namespace tune
