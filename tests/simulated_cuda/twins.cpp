#include "tests/simulated_cuda/twins.hpp"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/zeros.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/DeviceGuard.h>

#include <span>

#include "tests/simulated_cuda/counts.hpp"
#include "tests/simulated_cuda/devices.hpp"
#include "tests/simulated_cuda/generator.hpp"
#include "tests/simulated_cuda/memory.hpp"

namespace simulated_cuda {
namespace {

using at::Tensor;

Tensor tensor_over(c10::Storage storage, c10::DispatchKeySet keys, const Tensor& like) {
  Tensor made = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, like.dtype());
  made.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(),
                                                    like.storage_offset());
  made._set_conj(like.is_conj());
  made._set_neg(like.is_neg());
  return made;
}

// A copy of the bytes, on the current device.
c10::DataPtr upload(const c10::Storage& host) {
  c10::DataPtr data = allocator().allocate(host.nbytes());
  if (host.nbytes() > 0) allocator().copy_data(data.get(), host.data(), host.nbytes());
  return data;
}

// The value, with `change` applied to it if it is a tensor, or to each tensor if it is a list.
template <class Change>
c10::IValue map_tensors(const c10::IValue& value, const Change& change) {
  if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
  if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
  c10::impl::GenericList changed(value.toList().elementType());
  for (const c10::IValue& each : value.toListRef()) changed.push_back(map_tensors(each, change));
  return changed;
}

// CUDA takes two things from the host: a single number that is only read, and the indices in x[i].
void check_device(const c10::OperatorHandle& op, const c10::Argument& argument, bool is_in_list,
                  const Tensor& tensor, c10::Device device) {
  if (is_in_list && argument.name() == "indices") {
    if (tensor.is_cpu()) {
      count_blocking_copy("indices from the host");
      return;
    }
    if (tensor.scalar_type() == at::kBool) count_blocking_copy("size of a mask");
  }
  const bool is_written = argument.alias_info() != nullptr && argument.alias_info()->isWrite();
  const bool is_number = tensor.is_cpu() && tensor.dim() == 0 && !is_written && !is_in_list;
  TORCH_CHECK(is_number || tensor.device() == device,
              "Expected all tensors to be on the same device, but got ", argument.name(), " is on ",
              tensor.device(), ", different from other tensors on ", device,
              " (when checking argument in method ", op.operator_name(), ")");
}

bool takes_generator(const c10::Argument& argument) {
  const auto* optional = argument.type()->castRaw<c10::OptionalType>();
  return (optional != nullptr ? optional->getElementType() : argument.type())->kind() ==
         c10::TypeKind::GeneratorType;
}

}  // namespace

Tensor Twins::on_host(const Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_cuda()) return tensor;
  c10::Storage storage;
  for (const auto& [device, host] : pairs_) {
    if (device.is_same(tensor)) return host;
    if (device.is_alias_of(tensor)) storage = host.storage();
  }
  if (!storage) {
    storage = c10::Storage({}, tensor.storage().nbytes(),
                           {host_address(tensor.storage().data()), c10::kCPU},
                           c10::GetCPUAllocator(), /*resizable=*/true);
  }
  return pairs_.emplace_back(tensor, tensor_over(storage, cpu_keys, tensor)).second;
}

void Twins::follow_resizes() const {
  for (const auto& [device, host] : pairs_) {
    if (host.storage().data() != host_address(device.storage().data())) {
      device.storage().set_data_ptr_noswap(upload(host.storage()));
      device.storage().set_nbytes(host.storage().nbytes());
    }
    if (host.sizes() != device.sizes() || host.strides() != device.strides()) {
      device.unsafeGetTensorImpl()->set_sizes_and_strides(host.sizes(), host.strides(),
                                                          host.storage_offset());
    }
  }
}

Tensor Twins::on_device(const Tensor& result) const {
  TORCH_CHECK_NOT_IMPLEMENTED(result.layout() == c10::kStrided && !result.is_quantized(),
                              "simulated CUDA has only dense tensors");
  if (result._is_zerotensor())
    return at::zeros(result.sizes(), result.options().device(c10::kCUDA));
  for (const auto& [device, host] : pairs_) {
    if (host.is_same(result)) return device;
  }
  for (const auto& [device, host] : pairs_) {
    if (host.is_alias_of(result)) return tensor_over(device.storage(), cuda_keys, result);
  }
  const c10::Storage& host = result.storage();
  return tensor_over({{}, host.nbytes(), upload(host), &allocator(), /*resizable=*/true}, cuda_keys,
                     result);
}

c10::Device device_of(c10::ArrayRef<c10::IValue> arguments) {
  std::optional<c10::Device> found;
  for (const c10::IValue& value : arguments) {
    if (value.isDevice() && value.toDevice().is_cuda()) found = found.value_or(value.toDevice());
    map_tensors(value, [&](const Tensor& tensor) {
      if (tensor.is_cuda()) found = found.value_or(tensor.device());
      return tensor;
    });
  }
  return {c10::kCUDA, checked(found.value_or(c10::kCUDA).index())};
}

void check_devices(const c10::OperatorHandle& op, c10::ArrayRef<c10::IValue> arguments) {
  const c10::Device device = device_of(arguments);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    map_tensors(arguments[i], [&](const Tensor& tensor) {
      check_device(op, op.schema().arguments()[i], arguments[i].isList(), tensor, device);
      return tensor;
    });
  }
}

void run_on_twins(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  TORCH_CHECK_NOT_IMPLEMENTED(op.hasComputedKernelForDispatchKey(c10::DispatchKey::CPU),
                              "simulated CUDA lacks ", op.operator_name(), ": the CPU has none");
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const std::vector<c10::Argument>& arguments = op.schema().arguments();
  const std::size_t first = stack->size() - arguments.size();
  const c10::DeviceGuard guard(device_of(torch::jit::last(*stack, arguments.size())));
  Twins twins;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    c10::IValue& value = (*stack)[first + i];
    if (value.isDevice()) value = c10::Device(c10::kCPU);
    if (takes_generator(arguments[i]))
      value = draw_from(value.isNone() ? default_generator(-1) : value.toGenerator());
    value = map_tensors(value, [&](const Tensor& tensor) { return twins.on_host(tensor); });
  }
  op.redispatchBoxed(cpu_keys, stack);
  twins.follow_resizes();
  for (c10::IValue& result : std::span(*stack).subspan(first))
    result = map_tensors(result, [&](const Tensor& tensor) { return twins.on_device(tensor); });
}

}  // namespace simulated_cuda
