#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tune/core/resources.hpp"
#include "tune/execution/local/mps.hpp"
#include "tune/execution/local/nvml.hpp"

namespace tune {

/// What CUDA picks and numbers devices by.
struct CudaEnvironment {
  std::optional<std::string> visible_devices;
  bool is_pci_order = false;
  std::optional<MpsDaemon> mps;

  static CudaEnvironment of_this_process();
};

/// The devices among `cards` that CUDA would show a process with this environment, less those
/// whose compute mode admits no process.
std::vector<Gpu> visible_gpus(const std::vector<Card>& cards, const CudaEnvironment& environment);

/// The devices that the user declared, with their memory where `cards` tells it. Their ids are as
/// typed, unless MPS would renumber them. Throws a UsageError for an id that is given twice.
std::vector<Gpu> declared_gpus(const std::vector<std::string>& ids, const std::vector<Card>& cards,
                               const CudaEnvironment& environment);

}  // namespace tune
