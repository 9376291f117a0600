#include "tune/execution/local/nvml.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <nvml.h>

#include <algorithm>
#include <array>
#include <optional>

// Calls an NVML function through `nvml`, with the type that nvml.h declares for it.
#define TUNE_NVML(function, ...) nvml.call<decltype(function)>(#function __VA_OPT__(, ) __VA_ARGS__)

namespace tune {
namespace {

class Library {
 public:
  // Never unloaded: the driver may leave threads running in it.
  Library() : handle_(::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL)) {}

  // False if the call fails, or an older driver lacks the function.
  template <class Function, class... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    if (handle_ == nullptr) return false;
    auto* function = reinterpret_cast<Function*>(::dlsym(handle_, name));
    return function != nullptr && function(arguments...) == NVML_SUCCESS;
  }

 private:
  void* handle_;
};

constexpr unsigned text_size = NVML_DEVICE_UUID_V2_BUFFER_SIZE;
using Text = std::array<char, text_size + 1>;

std::string uuid_of(const Library& nvml, nvmlDevice_t device) {
  Text uuid{};
  return TUNE_NVML(nvmlDeviceGetUUID, device, uuid.data(), text_size) ? uuid.data() : "";
}

std::int64_t memory_of(const Library& nvml, nvmlDevice_t device) {
  nvmlMemory_t memory{};
  TUNE_NVML(nvmlDeviceGetMemoryInfo, device, &memory);
  return static_cast<std::int64_t>(memory.total);
}

std::vector<MigInstance> instances_of(const Library& nvml, nvmlDevice_t card) {
  std::vector<MigInstance> instances;
  std::vector<unsigned> parents;
  unsigned most = 0;
  TUNE_NVML(nvmlDeviceGetMaxMigDeviceCount, card, &most);
  for (unsigned index = 0; index < most; ++index) {
    nvmlDevice_t device{};
    if (!TUNE_NVML(nvmlDeviceGetMigDeviceHandleByIndex, card, index, &device)) continue;
    unsigned gpu_instance = 0;
    unsigned compute_instance = 0;
    TUNE_NVML(nvmlDeviceGetGpuInstanceId, device, &gpu_instance);
    TUNE_NVML(nvmlDeviceGetComputeInstanceId, device, &compute_instance);
    parents.push_back(gpu_instance);
    instances.push_back(
        {.uuid = uuid_of(nvml, device),
         .path = fmt::format("MIG-{}/{}/{}", uuid_of(nvml, card), gpu_instance, compute_instance),
         .bytes = memory_of(nvml, device)});
  }
  // The compute instances of one GPU instance share its memory, but NVML reports the full amount
  // for each.
  for (std::size_t i = 0; i < instances.size(); ++i)
    instances[i].bytes /= std::ranges::count(parents, parents[i]);
  return instances;
}

// Nothing for a card that this process may not use, as under a device cgroup.
std::optional<Card> card_at(const Library& nvml, unsigned index) {
  nvmlDevice_t device{};
  if (!TUNE_NVML(nvmlDeviceGetHandleByIndex_v2, index, &device)) return std::nullopt;
  Card card;
  card.uuid = uuid_of(nvml, device);
  if (card.uuid.empty()) return std::nullopt;
  card.bytes = memory_of(nvml, device);

  Text model{};
  TUNE_NVML(nvmlDeviceGetName, device, model.data(), text_size);
  card.model = model.data();
  nvmlPciInfo_t pci{};
  TUNE_NVML(nvmlDeviceGetPciInfo_v3, device, &pci);
  card.pci_address = fmt::format("{:08x}:{:02x}:{:02x}", pci.domain, pci.bus, pci.device);

  nvmlComputeMode_t compute_mode = NVML_COMPUTEMODE_DEFAULT;
  TUNE_NVML(nvmlDeviceGetComputeMode, device, &compute_mode);
  card.is_exclusive = compute_mode == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS;
  card.is_prohibited = compute_mode == NVML_COMPUTEMODE_PROHIBITED;

  unsigned mode = NVML_DEVICE_MIG_DISABLE;
  unsigned pending_mode = NVML_DEVICE_MIG_DISABLE;
  TUNE_NVML(nvmlDeviceGetMigMode, device, &mode, &pending_mode);
  card.is_partitioned = mode == NVML_DEVICE_MIG_ENABLE;
  if (card.is_partitioned) card.instances = instances_of(nvml, device);
  return card;
}

}  // namespace

std::vector<Card> query_nvml() {
  const Library nvml;
  std::vector<Card> cards;
  if (!TUNE_NVML(nvmlInit_v2)) return cards;
  unsigned count = 0;
  TUNE_NVML(nvmlDeviceGetCount_v2, &count);
  for (unsigned index = 0; index < count; ++index) {
    if (auto card = card_at(nvml, index)) cards.push_back(std::move(*card));
  }
  TUNE_NVML(nvmlShutdown);
  std::ranges::stable_sort(cards, {}, &Card::pci_address);
  return cards;
}

}  // namespace tune
