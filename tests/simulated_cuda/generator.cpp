#include "tests/simulated_cuda/generator.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>

#include <array>
#include <cstring>
#include <mutex>
#include <random>

#include "tests/simulated_cuda/devices.hpp"

namespace simulated_cuda {
namespace {

class DeviceGenerator final : public c10::GeneratorImpl {
 public:
  explicit DeviceGenerator(c10::DeviceIndex index)
      : GeneratorImpl({c10::kCUDA, index}, c10::DispatchKeySet(c10::DispatchKey::CUDA)) {}

  at::Generator next() {
    const std::scoped_lock lock(mutex_);
    state_[1] += 4;
    return at::detail::createCPUGenerator(std::mt19937_64(state_[0] + (state_[1] << 32U))());
  }

  void set_current_seed(std::uint64_t seed) override { state_ = {seed, 0}; }
  std::uint64_t current_seed() const override { return state_[0]; }
  void set_offset(std::uint64_t offset) override { state_[1] = offset; }
  std::uint64_t get_offset() const override { return state_[1]; }
  std::uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom(true));
    return current_seed();
  }
  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof(state_), "RNG state is wrong size");
    std::memcpy(state_.data(), bytes.data(), sizeof(state_));
  }
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof(state_)}, at::kByte);
    std::memcpy(bytes.data_ptr(), state_.data(), sizeof(state_));
    return bytes.getIntrusivePtr();
  }

 protected:
  GeneratorImpl* clone_impl() const override {
    auto* copy = new DeviceGenerator(device().index());
    copy->state_ = state_;
    return copy;
  }

 private:
  std::array<std::uint64_t, 2> state_{c10::default_rng_seed_val, 0};
};

}  // namespace

at::Generator make_generator(c10::DeviceIndex index) {
  return at::make_generator<DeviceGenerator>(index);
}

at::Generator& default_generator(c10::DeviceIndex index) {
  static auto* all = [] {
    auto* made = new std::vector<at::Generator>;
    for (c10::DeviceIndex each = 0; each < device_count(); ++each)
      made->push_back(make_generator(each));
    return made;
  }();
  return (*all)[checked(index)];
}

at::Generator draw_from(const at::Generator& on_device) {
  TORCH_CHECK(on_device.device().is_cuda(),
              "Expected a 'cuda' device type for generator but found '", on_device.device().type(),
              "'");
  return on_device.get<DeviceGenerator>()->next();
}

}  // namespace simulated_cuda
