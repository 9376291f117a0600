#include "tests/simulated_cuda/devices.hpp"

#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

namespace simulated_cuda {
namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::kCUDA;
using c10::Stream;

thread_local DeviceIndex current_index = 0;

std::vector<Card> find_visible_cards() {
  std::vector<Card> cards = read_cards();
  const char* ids = std::getenv("CUDA_VISIBLE_DEVICES");
  if (ids == nullptr) return cards;
  std::vector<Card> visible;
  std::istringstream list(ids);
  for (std::string id; std::getline(list, id, ',');) {
    const auto found = std::ranges::find_if(cards, [&](const Card& card) {
      return id.starts_with("GPU-") ? card.uuid.starts_with(id)
                                    : id == std::to_string(&card - cards.data());
    });
    if (found == cards.end()) break;
    visible.push_back(*found);
  }
  return visible;
}

bool is_under_mps() {
  const char* folder = std::getenv("CUDA_MPS_PIPE_DIRECTORY");
  return folder != nullptr && std::filesystem::is_socket(std::string(folder) + "/control");
}

// All work is done before its call returns, so there is one stream and nothing to wait for.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kCUDA; }
  DeviceIndex deviceCount() const noexcept override { return device_count(); }
  Device getDevice() const override { return {kCUDA, current_index}; }
  void setDevice(Device device) const override { current_index = checked(device.index()); }
  void uncheckedSetDevice(Device device) const noexcept override { current_index = device.index(); }
  Device exchangeDevice(Device device) const override {
    return {kCUDA, std::exchange(current_index, checked(device.index()))};
  }
  Stream getStream(Device device) const override { return Stream(Stream::DEFAULT, device); }
  Stream getDefaultStream(Device device) const override { return getStream(device); }
  Stream getNewStream(Device device, int) const override { return getStream(device); }
  Stream exchangeStream(Stream stream) const override { return stream; }
  void record(void**, const Stream&, DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const Stream&) const override {}
  bool queryEvent(void*) const override { return true; }
  bool queryStream(const Stream&) const override { return true; }
  void synchronizeEvent(void*) const override {}
  void synchronizeStream(const Stream&) const override {}
  void synchronizeDevice(DeviceIndex) const override {}
};

[[gnu::constructor]] void register_guard() { c10::impl::registerDeviceGuard(kCUDA, new Guard); }

}  // namespace

const std::vector<Card>& visible_cards() {
  static const auto* cards = new std::vector(find_visible_cards());
  return *cards;
}

DeviceIndex device_count() { return static_cast<DeviceIndex>(visible_cards().size()); }

DeviceIndex checked(DeviceIndex index) {
  TORCH_CHECK(device_count() > 0, "No CUDA GPUs are available");
  TORCH_CHECK(index < device_count(), "CUDA error: invalid device ordinal");
  return index < 0 ? current_index : index;
}

void open_context(DeviceIndex index) {
  const char* folder = std::getenv("SIMULATED_CUDA_CONTEXTS");
  if (folder == nullptr) return;
  const Card& card = visible_cards()[index];
  const int file = ::open((folder + ('/' + card.uuid)).c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0644);
  const bool is_exclusive = card.compute_mode == "exclusive" && !is_under_mps();
  const bool is_open = card.compute_mode != "prohibited" &&
                       ::flock(file, (is_exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0;
  if (!is_open) ::close(file);
  TORCH_CHECK(is_open, "CUDA error: CUDA-capable device(s) is/are busy or unavailable");
}

}  // namespace simulated_cuda
