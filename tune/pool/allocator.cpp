#include "tune/pool/allocator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "tune/core/error.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

std::int64_t largest_memory(const Capacity& capacity) {
  return capacity.gpus.empty() ? 0 : std::ranges::max(capacity.gpus, {}, &Gpu::bytes).bytes;
}

// What `request` takes of one device; nothing if it cannot run there at all.
std::optional<std::int64_t> share_of(const Gpu& gpu, const Resources& request) {
  if (request.gpu_bytes > gpu.bytes) return std::nullopt;
  if (request.gpu_bytes > 0) {
    return to_share(static_cast<double>(request.gpu_bytes) / static_cast<double>(gpu.bytes));
  }
  // A CUDA process cannot count on seeing a MIG instance beside another device.
  if (request.gpu > whole_share && gpu.id.starts_with("MIG-")) return std::nullopt;
  return std::min(request.gpu, whole_share);
}

std::string shortfall(const Capacity& capacity, const Resources& request) {
  if (request.cpu > capacity.cpu) {
    return fmt::format("{}, but this run has {}. Ask for less, or declare more with --cpus.",
                       counted(from_share(request.cpu), "CPU"), from_share(capacity.cpu));
  }
  const std::string asked = request.gpu > 0
                                ? counted(from_share(request.gpu), "GPU")
                                : fmt::format("{} GB of one GPU", from_share(request.gpu_bytes));
  if (capacity.gpus.empty()) {
    return asked +
           ", but this run has 0 GPUs. Check the NVIDIA driver and CUDA_VISIBLE_DEVICES, or "
           "declare "
           "devices with --gpus.";
  }
  if (request.gpu > 0) {
    const bool has_enough = std::ssize(capacity.gpus) * whole_share >= request.gpu;
    return fmt::format("{}, but this run has {}{}.", asked, capacity.gpus.size(),
                       has_enough ? ", and a trial cannot span MIG instances" : "");
  }
  if (largest_memory(capacity) == 0) {
    return asked + R"(, but the memory of these GPUs is not known. Ask for a fraction with "gpu".)";
  }
  return fmt::format("{}, but the largest has {:.1f} GB.", asked,
                     from_share(largest_memory(capacity)));
}

}  // namespace

Allocator::Allocator(Capacity capacity)
    : capacity_(std::move(capacity)), gpu_used_(capacity_.gpus.size()) {}

std::optional<Placement> Allocator::find(const Resources& request) const {
  if (cpu_used_ + request.cpu > capacity_.cpu) return std::nullopt;
  Placement placement;
  placement.cpu = request.cpu;
  if (!request.wants_gpu()) return placement;

  std::vector<std::size_t> by_load(gpu_used_.size());
  std::iota(by_load.begin(), by_load.end(), 0);
  std::ranges::stable_sort(by_load, {}, [&](std::size_t gpu) { return gpu_used_[gpu]; });
  const std::int64_t wanted = std::max<std::int64_t>(request.gpu / whole_share, 1);
  for (const std::size_t gpu : by_load) {
    const auto share = share_of(capacity_.gpus[gpu], request);
    if (!share || gpu_used_[gpu] + *share > whole_share) continue;
    placement.gpus.push_back(gpu);
    placement.gpu_share = *share;
    if (std::ssize(placement.gpus) == wanted) return placement;
  }
  return std::nullopt;
}

void Allocator::take(const Placement& placement) {
  cpu_used_ += placement.cpu;
  for (const std::size_t gpu : placement.gpus) gpu_used_[gpu] += placement.gpu_share;
}

void Allocator::give_back(const Placement& placement) {
  cpu_used_ -= placement.cpu;
  for (const std::size_t gpu : placement.gpus) gpu_used_[gpu] -= placement.gpu_share;
}

std::string Allocator::visible_devices(const Placement& placement) const {
  std::string ids;
  for (const std::size_t gpu : placement.gpus) {
    ids += (ids.empty() ? "" : ",") + capacity_.gpus[gpu].id;
  }
  return ids;
}

Resources Allocator::enlarged(Resources request, std::int64_t times) const {
  for (std::int64_t i = 0; i < times; ++i) {
    if (request.gpu < whole_share) request.gpu = std::min(2 * request.gpu, whole_share);
    request.gpu_bytes = std::min(2 * request.gpu_bytes, largest_memory(capacity_));
  }
  return request;
}

std::int64_t count_slots(const Capacity& capacity, const Resources& request, std::int64_t limit) {
  Allocator allocator(capacity);
  if (!allocator.find(request)) {
    throw UsageError("resources_per_trial: a trial asks for " + shortfall(capacity, request));
  }
  if (request.cpu > 0) limit = std::min(limit, capacity.cpu / request.cpu);
  if (!request.wants_gpu()) return limit;
  std::int64_t slots = 0;
  for (; slots < limit; ++slots) {
    const auto placement = allocator.find(request);
    if (!placement) break;
    allocator.take(*placement);
  }
  return slots;
}

}  // namespace tune
