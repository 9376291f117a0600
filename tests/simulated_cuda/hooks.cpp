// Answers what libtorch and python/sitecustomize.py ask about CUDA.

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CPUAllocator.h>

#include "tests/simulated_cuda/devices.hpp"
#include "tests/simulated_cuda/generator.hpp"
#include "tests/simulated_cuda/memory.hpp"

namespace simulated_cuda {
namespace {

using c10::DeviceIndex;

struct Hooks final : at::CUDAHooksInterface {
  explicit Hooks(at::CUDAHooksArgs) {}
  void init() const override {}
  bool isBuilt() const override { return true; }
  bool hasCUDART() const override { return true; }
  bool hasCUDA() const override { return device_count() > 0; }
  bool isAvailable() const override { return hasCUDA(); }
  int getNumGPUs() const override { return device_count(); }
  DeviceIndex deviceCount() const override { return device_count(); }
  DeviceIndex current_device() const override { return checked(-1); }
  DeviceIndex getCurrentDevice() const override { return checked(-1); }
  bool hasPrimaryContext(DeviceIndex) const override { return true; }
  void deviceSynchronize(DeviceIndex) const override {}
  c10::Allocator* getCUDADeviceAllocator() const override { return &allocator(); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
  const at::Generator& getDefaultGenerator(DeviceIndex index) const override {
    return default_generator(index);
  }
  at::Generator getNewGenerator(DeviceIndex index) const override { return make_generator(index); }
  std::string showConfig() const override { return "  - CUDA is simulated\n"; }
};

}  // namespace

// Python can make a generator but cannot reach the default one, so it makes one for each device
// and hands it over.
extern "C" void simulated_cuda_make_default(c10::GeneratorImpl* generator) {
  default_generator(generator->device().index()) =
      at::Generator(c10::intrusive_ptr<c10::GeneratorImpl>::reclaim_copy(generator));
}

extern "C" int simulated_cuda_device_count() { return device_count(); }

extern "C" const char* simulated_cuda_uuid(int index) {
  return visible_cards().at(index).uuid.c_str();
}

}  // namespace simulated_cuda

namespace at {
// libtorch looks for this very name.
C10_REGISTER_CLASS(CUDAHooksRegistry, CUDAHooks, simulated_cuda::Hooks)  // NOLINT
}  // namespace at
