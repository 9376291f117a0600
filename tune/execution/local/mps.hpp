#pragma once

#include <optional>
#include <string>

namespace tune {

/// A running control daemon of NVIDIA's Multi-Process Service.
struct MpsDaemon {
  /// The CUDA_VISIBLE_DEVICES that it was started with; nothing if it had none, or is another
  /// user's. It serves only those devices, and its clients count them from 0.
  std::optional<std::string> visible_devices;
};

/// The daemon that CUDA would connect to from this process's environment, if one is running.
std::optional<MpsDaemon> find_mps_daemon();

}  // namespace tune
