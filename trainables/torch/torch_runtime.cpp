// Keeps libtorch's process-wide state from showing in a worker's next trial.

#include "trainables/torch/torch_runtime.hpp"

#include <c10/core/CachingDeviceAllocator.h>
#include <fmt/format.h>
#include <torch/cuda.h>
#include <torch/types.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <span>
#include <string>

#include "trainables/torch/torch_settings.hpp"
#include "tune/worker/runtime.hpp"

namespace tune {
namespace {

std::map<std::string, at::Generator> default_generators() {
  std::map<std::string, at::Generator> generators{
      {"torch/cpu", at::globalContext().defaultGenerator(torch::kCPU)}};
  for (c10::DeviceIndex index = 0; index < torch::cuda::device_count(); ++index) {
    generators[fmt::format("torch/cuda:{}", static_cast<int>(index))] =
        at::globalContext().defaultGenerator(torch::Device(torch::kCUDA, index));
  }
  return generators;
}

std::string& last_prepared_device() {
  static std::string device = "cpu";
  return device;
}

class TorchRuntime final : public worker::Runtime {
 public:
  void prepare(const std::string& device) override {
    last_prepared_device() = device;
    if (device == "cpu" || torch::cuda::is_available()) return;
    if (!at::detail::getCUDAHooks().hasCUDART()) {
      throw Error(
          "this trial was given a GPU, but its libtorch was built without CUDA. Run `tools/setup "
          "--cuda`, or link your own program with a CUDA build of libtorch.");
    }
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    throw Error(
        fmt::format("this trial was given the GPU \"{}\", but CUDA cannot use it. Check with "
                    "nvidia-smi that it "
                    "exists, and that the driver is new enough for this libtorch.",
                    visible != nullptr ? visible : ""));
  }

  void seed(std::uint64_t seed) override {
    torch::manual_seed(seed);
    own_gpu_ = nullptr;
  }

  void save_generators(Json& states) override {
    for (const auto& [name, generator] : default_generators()) {
      states[name] = get_generator_state(generator);
    }
    const Json own = states.value("torch/" + last_prepared_device(), Json());
    if (last_prepared_device() != "cpu") own_gpu_ = own;
    if (!own_gpu_.is_null()) states[own_gpu_key] = own_gpu_;
  }

  void load_generators(const Json& states) override {
    own_gpu_ = states.value(own_gpu_key, Json());
    for (const auto& [name, generator] : default_generators()) {
      if (name != "torch/cpu" && name == "torch/" + last_prepared_device() && !own_gpu_.is_null()) {
        set_generator_state(generator, own_gpu_);
      } else if (states.contains(name)) {
        set_generator_state(generator, states.at(name));
      }
    }
  }

  void save_settings(Json& settings) override { save_torch_settings(settings); }
  void load_settings(const Json& settings) override { load_torch_settings(settings); }

  std::int64_t trim_device_memory() override {
    if (!torch::cuda::is_available()) return 0;
    c10::DeviceAllocator* allocator = c10::getDeviceAllocator(torch::kCUDA);
    if (!allocator->initialized()) return 0;
    allocator->emptyCache();
    std::int64_t bytes = 0;
    for (c10::DeviceIndex index = 0; index < torch::cuda::device_count(); ++index) {
      // The first of the statistics is the sum over all pools.
      bytes += allocator->getDeviceStats(index).allocated_bytes.front().current;
      allocator->resetPeakStats(index);
    }
    return bytes;
  }

 private:
  // The trial's GPU may have another index after a resume, and a stay on the CPU passes its state
  // on.
  static constexpr const char* own_gpu_key = "torch/own_gpu";
  Json own_gpu_;
};

}  // namespace

at::Device trial_device() {
  return {worker::current_generator_load() ? last_prepared_device() : "cpu"};
}

Json get_generator_state(at::Generator generator) {
  const std::scoped_lock lock(generator.mutex());
  const torch::Tensor state = generator.get_state();
  std::string digits;
  for (const std::uint8_t byte : std::span(state.const_data_ptr<std::uint8_t>(), state.nbytes())) {
    fmt::format_to(std::back_inserter(digits), "{:02x}", byte);
  }
  return digits;
}

void set_generator_state(at::Generator generator, const Json& state) {
  const auto& digits = state.get_ref<const std::string&>();
  const torch::Tensor bytes = torch::empty({std::ssize(digits) / 2}, torch::kUInt8);
  std::size_t at = 0;
  for (std::uint8_t& byte : std::span(bytes.data_ptr<std::uint8_t>(), bytes.nbytes())) {
    byte = static_cast<std::uint8_t>(std::stoi(digits.substr(at, 2), nullptr, 16));
    at += 2;
  }
  const std::scoped_lock lock(generator.mutex());
  generator.set_state(bytes);
}

}  // namespace tune

// tune::torch asks the linker for this symbol, so every program that links it gets the runtime.
extern "C" const bool tune_torch_runtime =  // NOLINT(*-throwing-static-initialization)
    (tune::worker::add_runtime(std::make_unique<tune::TorchRuntime>()), true);
