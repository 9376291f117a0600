#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <utility>
#include <vector>

// Runs the CPU's kernels on device memory.

namespace simulated_cuda {

inline constexpr c10::DispatchKeySet cpu_keys(c10::DispatchKey::CPU);
inline constexpr c10::DispatchKeySet cuda_keys(c10::DispatchKey::CUDA);

/// For the length of one op, gives each device tensor a CPU twin over the same bytes. Tensors that
/// share a storage have twins that do, so the kernels' checks for overlap still work.
class Twins {
 public:
  at::Tensor on_host(const at::Tensor& tensor);
  /// A kernel may have resized a twin, and so moved it to new host memory.
  void follow_resizes() const;
  /// The device tensor whose twin or view `result` is, or else a copy on the current device.
  [[nodiscard]] at::Tensor on_device(const at::Tensor& result) const;

 private:
  std::vector<std::pair<at::Tensor, at::Tensor>> pairs_;
};

/// The device of the op's first tensor that has one; or, if it makes a tensor, the one asked for.
c10::Device device_of(c10::ArrayRef<c10::IValue> arguments);

/// Refuses arguments on the wrong device as CUDA does, and counts those that it would copy.
void check_devices(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments);

/// Replaces the op's arguments on the stack with its results, on their device.
void run_on_twins(const c10::OperatorHandle& op, torch::jit::Stack* stack);

}  // namespace simulated_cuda
