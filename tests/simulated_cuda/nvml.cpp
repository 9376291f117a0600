// A libnvidia-ml.so.1 that reports the cards of cards.hpp.

#include <nvml.h>

#include <cstdlib>
#include <deque>
#include <string>
#include <vector>

#include "tests/simulated_cuda/cards.hpp"

struct nvmlDevice_st {  // NOLINT(readability-identifier-naming): NVML's name
  std::string uuid;
  std::string model;
  std::string compute_mode;
  std::uint64_t bytes = 0;
  unsigned number = 0;
  std::vector<nvmlDevice_st> instances;
};

namespace {

std::deque<nvmlDevice_st>& cards() {
  static std::deque<nvmlDevice_st> all;
  return all;
}

nvmlReturn_t give(const std::string& text, char* buffer, unsigned size) {
  if (text.size() >= size) return NVML_ERROR_INSUFFICIENT_SIZE;
  buffer[text.copy(buffer, size)] = '\0';
  return NVML_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
nvmlReturn_t nvmlInit_v2() {
  if (std::getenv("STAND_IN_GPUS") == nullptr) return NVML_ERROR_DRIVER_NOT_LOADED;
  for (const simulated_cuda::Card& card : simulated_cuda::read_cards()) {
    cards().push_back({.uuid = card.uuid,
                       .model = "Stand-in " + card.model,
                       .compute_mode = card.compute_mode,
                       .bytes = card.bytes,
                       .number = static_cast<unsigned>(cards().size())});
    for (unsigned i = 1; card.is_partitioned() && i <= 2; ++i) {
      cards().back().instances.push_back(
          {.uuid = "MIG-" + card.uuid.substr(4, 8) + "-000" + std::to_string(i),
           .bytes = std::uint64_t{10} << 30U,
           .number = card.model == "mig" ? i : 0});
    }
  }
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown() {
  cards().clear();
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(cards().size());
  return NVML_SUCCESS;
}

// In the reverse of PCI order, which NVML does not promise to keep.
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  if (index >= cards().size()) return NVML_ERROR_INVALID_ARGUMENT;
  *device = &cards()[cards().size() - 1 - index];
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned size) {
  return give(device->uuid, uuid, size);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* name, unsigned size) {
  return give(device->model, name, size);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  *memory = {.total = device->bytes, .free = device->bytes, .used = 0};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t* mode) {
  *mode = NVML_COMPUTEMODE_DEFAULT;
  if (device->compute_mode == "exclusive") *mode = NVML_COMPUTEMODE_EXCLUSIVE_PROCESS;
  if (device->compute_mode == "prohibited") *mode = NVML_COMPUTEMODE_PROHIBITED;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  *pci = {};
  pci->bus = device->number;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* pending) {
  if (device->instances.empty()) return NVML_ERROR_NOT_SUPPORTED;
  *current = *pending = NVML_DEVICE_MIG_ENABLE;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t /*device*/, unsigned* count) {
  *count = 7;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t* instance) {
  if (index >= device->instances.size()) return NVML_ERROR_NOT_FOUND;
  *instance = &device->instances[index];
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned* id) {
  *id = device->number;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t /*device*/, unsigned* id) {
  *id = 0;
  return NVML_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
