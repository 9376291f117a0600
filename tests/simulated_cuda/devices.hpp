#pragma once

#include <c10/core/Device.h>

#include "tests/simulated_cuda/cards.hpp"

// The devices that this process sees. Like all state of the simulation they are never destroyed,
// since tensors outlive statics.

namespace simulated_cuda {

/// Those that CUDA_VISIBLE_DEVICES names by index or UUID, up to its first invalid entry.
const std::vector<Card>& visible_cards();

c10::DeviceIndex device_count();

/// `index`, or for a negative one this thread's current device. Throws in CUDA's words.
c10::DeviceIndex checked(c10::DeviceIndex index);

/// Stands for making a CUDA context: locks the card's file until the process ends, which
/// nvidia-smi sees. Throws if the card's compute mode forbids it.
void open_context(c10::DeviceIndex index);

}  // namespace simulated_cuda
