#include "trainables/torch/torch_settings.hpp"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>
#include <c10/core/DefaultDtype.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/anomaly_mode.h>

#include <limits>
#include <string>
#include <utility>

namespace tune {
namespace {

bool flushes_denormals() {
  const volatile double least = std::numeric_limits<double>::min();
  return least / 2 == 0;
}

// Calls `setting(name, value, set)` for each.
void for_each_setting(const auto& setting) {
  at::Context& context = at::globalContext();
  setting("dtype", c10::get_default_dtype_as_scalartype(),
          [](at::ScalarType type) { c10::set_default_dtype(c10::scalarTypeToTypeMeta(type)); });
  setting("grad", c10::GradMode::is_enabled(), &c10::GradMode::set_enabled);
  setting("anomaly", torch::autograd::AnomalyMode::is_enabled(),
          [](bool is_on) { torch::autograd::AnomalyMode::set_enabled(is_on); });
  setting("threads", at::get_num_threads(), &at::set_num_threads);
  setting("flush_denormal", flushes_denormals(), &at::Context::setFlushDenormal);
  setting("deterministic",
          std::pair(context.deterministicAlgorithms(), context.deterministicAlgorithmsWarnOnly()),
          [&](std::pair<bool, bool> mode) {
            context.setDeterministicAlgorithms(mode.first, mode.second);
          });
  const auto flag = [&](const char* name, auto get, auto set) {
    setting(name, (context.*get)(), [&](bool is_on) { (context.*set)(is_on); });
  };
  flag("cudnn", &at::Context::userEnabledCuDNN, &at::Context::setUserEnabledCuDNN);
  flag("cudnn_benchmark", &at::Context::benchmarkCuDNN, &at::Context::setBenchmarkCuDNN);
  flag("cudnn_deterministic", &at::Context::deterministicCuDNN,
       &at::Context::setDeterministicCuDNN);
  flag("mkldnn", &at::Context::userEnabledMkldnn, &at::Context::setUserEnabledMkldnn);
  flag("flash_attention", &at::Context::userEnabledFlashSDP, &at::Context::setSDPUseFlash);
  flag("efficient_attention", &at::Context::userEnabledMemEfficientSDP,
       &at::Context::setSDPUseMemEfficient);
  flag("math_attention", &at::Context::userEnabledMathSDP, &at::Context::setSDPUseMath);
  // Their getters throw once a trial has used the per-operator settings, which come next.
  const auto legacy_flag = [&](const char* name, const auto& get, const auto& set) {
    try {
      setting(name, get(), set);
    } catch (const c10::Error&) {
      return;
    }
  };
  legacy_flag(
      "tf32_cublas", [&] { return context.allowTF32CuBLAS(); },
      [&](bool is_on) { context.setAllowTF32CuBLAS(is_on); });
  legacy_flag(
      "tf32_cudnn", [&] { return context.allowTF32CuDNN(); },
      [&](bool is_on) { context.setAllowTF32CuDNN(is_on); });
  for (const auto backend : {at::Float32Backend::CUDA, at::Float32Backend::MKLDNN}) {
    for (const auto operation : {at::Float32Op::MATMUL, at::Float32Op::CONV, at::Float32Op::RNN}) {
      setting("precision/" + std::to_string(static_cast<int>(backend)) + '/' +
                  std::to_string(static_cast<int>(operation)),
              context.float32Precision(backend, operation), [&](at::Float32Precision precision) {
                context.setFloat32Precision(backend, operation, precision);
              });
    }
  }
  for (const auto device : {at::kCPU, at::kCUDA}) {
    const std::string name = "autocast/" + c10::DeviceTypeName(device, true);
    setting(name, at::autocast::is_autocast_enabled(device),
            [&](bool is_on) { at::autocast::set_autocast_enabled(device, is_on); });
    setting(name + "/dtype", at::autocast::get_autocast_dtype(device),
            [&](at::ScalarType type) { at::autocast::set_autocast_dtype(device, type); });
  }
}

}  // namespace

void save_torch_settings(Json& settings) {
  for_each_setting([&](const std::string& name, auto value, const auto& /*set*/) {
    settings["torch/" + name] = value;
  });
}

void load_torch_settings(const Json& settings) {
  for_each_setting([&]<class T>(const std::string& name, T value, const auto& set) {
    if (const T wanted = settings.value("torch/" + name, value); wanted != value) set(wanted);
  });
}

}  // namespace tune
