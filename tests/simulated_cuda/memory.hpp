#pragma once

#include <c10/core/CachingDeviceAllocator.h>

namespace simulated_cuda {

/// Hands out host memory under an address that is not valid, so host code that follows a device
/// pointer gets SIGSEGV. It counts each device's memory, for this process alone, and runs out.
c10::DeviceAllocator& allocator();

/// Where the bytes behind a device pointer really are.
void* host_address(const void* on_device);

/// Takes the workspace that PyTorch keeps for cuBLAS in each thread that multiplies matrices. Its
/// size follows CUBLAS_WORKSPACE_CONFIG.
void keep_cublas_workspace();

}  // namespace simulated_cuda
