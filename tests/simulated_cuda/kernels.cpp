// The kernels of the simulated back end, which register as the library loads.

#include <ATen/EmptyTensor.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/_local_scalar_dense.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <set>

#include "tests/simulated_cuda/counts.hpp"
#include "tests/simulated_cuda/launch_model.hpp"
#include "tests/simulated_cuda/memory.hpp"
#include "tests/simulated_cuda/twins.hpp"

namespace simulated_cuda {
namespace {

using at::Tensor;
using c10::OperatorHandle;
using torch::jit::Stack;

Arguments arguments_of(const OperatorHandle& op, const Stack& stack) {
  return torch::jit::last(stack, op.schema().arguments().size());
}

// For every op that has no kernel below.
void any_op(const OperatorHandle& op, Stack* stack) {
  const std::string& name = op.operator_name().name;
  check_devices(op, arguments_of(op, *stack));
  // The host waits for an answer, as of equal, or for the size of one, as of nonzero.
  if (op.hasTag(at::Tag::data_dependent_output) ||
      (op.hasTag(at::Tag::dynamic_output_shape) && name != "aten::index")) {
    count_blocking_copy(name);
  }
  const Launches launches(name, launches_of(op.schema(), arguments_of(op, *stack)));
  run_on_twins(op, stack);
}

// For ops that read no data, such as views: the CPU's kernel can take the device tensor itself.
void without_data(const OperatorHandle& op, Stack* stack) { op.redispatchBoxed(cpu_keys, stack); }

// The CPU's kernel is a loop, whose ops check the devices. They count where CUDA would loop too.
void foreach_op(const OperatorHandle& op, Stack* stack) {
  std::optional<Launches> launches;
  if (const auto count = launches_over_lists(op.schema(), arguments_of(op, *stack)))
    launches.emplace(op.operator_name().name, *count);
  op.redispatchBoxed(cpu_keys, stack);
}

// Unlike the CPU's, CUDA's fused optimizers have no loop to fall back on.
void fused_optimizer(const OperatorHandle& op, Stack* stack) {
  check_devices(op, arguments_of(op, *stack));
  const auto count = launches_over_lists(op.schema(), arguments_of(op, *stack));
  TORCH_CHECK(count, "params, grads and moments must have same dtype, device, and layout");
  const Launches launches(op.operator_name().name, *count);
  run_on_twins(op, stack);
}

void matrix_product(const OperatorHandle& op, Stack* stack) {
  const c10::DeviceGuard guard(device_of(arguments_of(op, *stack)));
  keep_cublas_workspace();
  any_op(op, stack);
}

// Under autocast, CUDA's softmax takes halves and gives floats. The CPU's keeps to one type.
void softmax(const OperatorHandle& op, Stack* stack) {
  const Launches launches(op.operator_name().name);
  c10::IValue& input = torch::jit::peek(*stack, 0, 3);
  const bool half_to_float = std::exchange(stack->back(), false).toBool();
  if (half_to_float) input = input.toTensor().to(at::kFloat);
  any_op(op, stack);
}

void softmax_backward(const OperatorHandle& op, Stack* stack) {
  stack->back() = torch::jit::peek(*stack, 0, 4).toTensor().scalar_type();  // autograd casts back
  any_op(op, stack);
}

Tensor empty(c10::IntArrayRef size, std::optional<at::ScalarType> dtype, std::optional<at::Layout>,
             std::optional<c10::Device> device, std::optional<bool> is_pinned,
             std::optional<at::MemoryFormat> format) {
  TORCH_CHECK(!is_pinned.value_or(false), "Only dense CPU tensors can be pinned");
  const c10::DeviceGuard guard(device.value_or(c10::kCUDA));
  return at::detail::empty_generic(size, &allocator(), cuda_keys, c10::dtype_or_default(dtype),
                                   format);
}

Tensor empty_strided(c10::IntArrayRef size, c10::IntArrayRef stride,
                     std::optional<at::ScalarType> dtype, std::optional<at::Layout>,
                     std::optional<c10::Device> device, std::optional<bool>) {
  const c10::DeviceGuard guard(device.value_or(c10::kCUDA));
  return at::detail::empty_strided_generic(size, stride, &allocator(), cuda_keys,
                                           c10::dtype_or_default(dtype));
}

Tensor& set_to_nothing(Tensor& self) { return self.set_(at::empty({0}, self.options())); }

// The only op that may cross devices.
Tensor& copy(Tensor& to, const Tensor& from, bool non_blocking) {
  if (to.numel() == 0) return to;
  const bool crosses = !to.is_cuda() || !from.is_cuda();
  if (crosses && !non_blocking)
    count_blocking_copy(to.is_cuda() ? "host to device" : "device to host");
  // Only a plain block of bytes crosses without a kernel that first packs or unpacks it.
  const Tensor& on_device = to.is_cuda() ? to : from;
  const Launches launches("aten::copy_",
                          crosses && on_device.is_non_overlapping_and_dense() ? 0 : 1);
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  Twins twins;
  twins.on_host(to).copy_(twins.on_host(from));
  return to;
}

at::Scalar item(const Tensor& self) {
  count_blocking_copy("item");
  return at::_local_scalar_dense(Twins().on_host(self));
}

// It takes no generator, so the CPU's kernel would draw from the host's.
std::tuple<Tensor, Tensor> dropout(const Tensor& input, double p, std::optional<bool> trains) {
  const Launches launches("aten::native_dropout");
  const double kept = trains.value_or(true) ? 1 - p : 1;
  const Tensor mask = at::empty_like(input, input.options().dtype(at::kBool)).bernoulli_(kept);
  return {input * mask * (kept == 0 ? 0 : 1 / kept), mask};
}

Tensor biased(const Tensor& gates, const std::optional<Tensor>& bias) {
  return bias && bias->defined() ? gates + *bias : gates;
}

// Only CUDA has these two. Their last result is for a backward kernel, which autograd replaces.
std::tuple<Tensor, Tensor, Tensor> lstm_cell(const Tensor& of_input, const Tensor& of_hidden,
                                             const Tensor& cell,
                                             const std::optional<Tensor>& input_bias,
                                             const std::optional<Tensor>& hidden_bias) {
  const Launches launches("aten::_thnn_fused_lstm_cell");
  const auto gates = (biased(of_input, input_bias) + biased(of_hidden, hidden_bias)).chunk(4, 1);
  const Tensor next = (gates[1].sigmoid() * cell) + (gates[0].sigmoid() * gates[2].tanh());
  return {gates[3].sigmoid() * next.tanh(), next, Tensor()};
}

std::tuple<Tensor, Tensor> gru_cell(const Tensor& of_input, const Tensor& of_hidden,
                                    const Tensor& hidden, const std::optional<Tensor>& input_bias,
                                    const std::optional<Tensor>& hidden_bias) {
  const Launches launches("aten::_thnn_fused_gru_cell");
  const auto x = biased(of_input, input_bias).chunk(3, 1);
  const auto h = biased(of_hidden, hidden_bias).chunk(3, 1);
  const Tensor candidate = (x[2] + ((x[0] + h[0]).sigmoid() * h[2])).tanh();
  return {candidate + ((x[1] + h[1]).sigmoid() * (hidden - candidate)), Tensor()};
}

template <c10::BoxedKernel::BoxedKernelFunction* kernel>
void use_for(torch::Library& library, std::initializer_list<const char*> names) {
  for (const char* name : names)
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<kernel>());
}

// The fallback is not enough, since a kernel for all devices wins over it, and does in many ops
// what CUDA does in one. Only these few are such compositions on CUDA too.
void register_the_rest(torch::Library& library) {
  const std::set<std::string> composed{"aten::narrow_copy", "aten::pixel_shuffle",
                                       "aten::pixel_unshuffle", "aten::native_channel_shuffle"};
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const OperatorHandle op = *dispatcher.findOp(name);
    if (!name.name.starts_with("aten::") || composed.contains(name.name) ||
        op.hasKernelForDispatchKey(c10::DispatchKey::CUDA)) {
      continue;
    }
    if (name.name.starts_with("aten::_foreach_")) {
      use_for<foreach_op>(library, {c10::toString(name).c_str()});
    } else if (op.hasKernelForDispatchKey(c10::DispatchKey::CPU)) {
      use_for<any_op>(library, {c10::toString(name).c_str()});
    }
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-throwing-static-initialization,misc-use-anonymous-namespace)
TORCH_LIBRARY_IMPL(_, CUDA, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<any_op>());
}

TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("set_", set_to_nothing);
  library.impl("copy_", copy);
  library.impl("_local_scalar_dense", item);
  library.impl("native_dropout", dropout);
  library.impl("_thnn_fused_lstm_cell", lstm_cell);
  library.impl("_thnn_fused_gru_cell", gru_cell);
  library.impl("record_stream", [](Tensor&, c10::Stream) {});
  use_for<run_on_twins>(library, {"resize_"});  // no launch
  use_for<without_data>(library, {"as_strided", "view", "_reshape_alias", "unfold", "view_as_real",
                                  "view_as_complex", "is_set_to", "set_.source_Tensor",
                                  "set_.source_Storage", "set_.source_Storage_storage_offset"});
  use_for<matrix_product>(library, {"mm", "addmm", "bmm", "baddbmm"});
  use_for<fused_optimizer>(library,
                           {"_fused_adam_", "_fused_adam_.tensor_lr", "_fused_adamw_",
                            "_fused_adamw_.tensor_lr", "_fused_sgd_", "_fused_sgd_.tensor_lr"});
  use_for<softmax>(library, {"_softmax", "_log_softmax"});
  use_for<softmax_backward>(library, {"_softmax_backward_data", "_log_softmax_backward_data"});
  use_for<any_op>(library, {"_convolution", "convolution_backward"});  // else they look for cuDNN
  register_the_rest(library);
}

TORCH_LIBRARY_IMPL(aten, AutogradCUDA, library) {
  library.impl("_thnn_fused_lstm_cell", lstm_cell);
  library.impl("_thnn_fused_gru_cell", gru_cell);
}
// NOLINTEND(bugprone-throwing-static-initialization,misc-use-anonymous-namespace)

}  // namespace simulated_cuda
