#pragma once

#include <ATen/core/Generator.h>

namespace simulated_cuda {

/// A generator whose state is a seed and an offset: 16 bytes like CUDA's, so that a CPU generator's
/// state does not fit it.
at::Generator make_generator(c10::DeviceIndex index);

at::Generator& default_generator(c10::DeviceIndex index);

/// Advances a device's generator, and returns a CPU generator for one op to draw from. Its numbers
/// are unlike the host's of the same seed.
at::Generator draw_from(const at::Generator& on_device);

}  // namespace simulated_cuda
