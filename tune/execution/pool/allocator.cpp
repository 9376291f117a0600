#include "tune/execution/pool/allocator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "tune/core/error.hpp"
#include "tune/core/saturating.hpp"
#include "tune/core/space.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

std::int64_t largest_memory(const Node& node) {
  return node.gpus.empty() ? 0 : std::ranges::max(node.gpus, {}, &Gpu::bytes).bytes;
}

// A CUDA process cannot count on seeing a MIG instance beside another device.
bool is_mig(const Gpu& gpu) { return gpu.id.starts_with("MIG-"); }

// A process's CUDA context, with the kernels that it has loaded. No library's own count shows it.
constexpr std::int64_t context_bytes = 500'000'000;

// The smallest share of this device: 1 / the most processes that it can run.
std::int64_t least_share_of(const Gpu& gpu) {
  constexpr std::int64_t most_mps_clients = 48;
  if (gpu.sharing == GpuSharing::exclusive) return whole_share;
  return gpu.sharing == GpuSharing::mps ? whole_share / most_mps_clients : 1;
}

// What `request` takes of one device; nothing if it cannot run there at all.
std::optional<std::int64_t> share_of(const Gpu& gpu, const Resources& request) {
  if (request.gpu_bytes > gpu.bytes || (request.gpu > whole_share && is_mig(gpu)))
    return std::nullopt;
  const std::int64_t asked = request.gpu_bytes > 0
                                 ? to_share(static_cast<double>(request.gpu_bytes + context_bytes) /
                                            static_cast<double>(gpu.bytes))
                                 : request.gpu;
  return std::clamp(asked, least_share_of(gpu), whole_share);
}

std::int64_t devices_in(const Resources& request) {
  return std::max<std::int64_t>(request.gpu / whole_share, 1);
}

std::string shortfall(const Node& node, const Resources& request) {
  const bool is_local = node.name.empty();
  const std::string_view holder = is_local ? "this run" : "the allocation's largest node";
  if (request.cpu > node.cpu) {
    return fmt::format("{}, but {} has {}. Ask for less, or {}.",
                       counted(from_share(request.cpu), "CPU"), holder, from_share(node.cpu),
                       is_local ? "declare more with --cpus" : "ask Slurm for more");
  }
  const std::string asked = request.gpu > 0
                                ? counted(from_share(request.gpu), "GPU")
                                : fmt::format("{} GB of one GPU", from_share(request.gpu_bytes));
  if (node.gpus.empty()) {
    return fmt::format(
        "{}, but {} has 0 GPUs. {}", asked, holder,
        is_local
            ? "Check the NVIDIA driver and CUDA_VISIBLE_DEVICES, or declare devices with --gpus."
            : "Ask Slurm for some, as with --gres=gpu:1.");
  }
  if (request.gpu > 0) {
    const bool has_enough = std::ssize(node.gpus) * whole_share >= request.gpu;
    return fmt::format("{}, but {} has {}{}.", asked, holder, node.gpus.size(),
                       has_enough ? ", and a trial cannot span MIG instances" : "");
  }
  if (largest_memory(node) == 0) {
    return asked + R"(, but the memory of these GPUs is not known. Ask for a fraction with "gpu".)";
  }
  return fmt::format("{}, but the largest has {:.1f} GB.", asked, from_share(largest_memory(node)));
}

}  // namespace

Allocator::Allocator(Capacity capacity) : capacity_(std::move(capacity)) {
  for (const Node& node : capacity_)
    loads_.push_back({.gpus = std::vector<std::int64_t>(node.gpus.size())});
}

std::optional<std::vector<Placement>> Allocator::find(const Resources& request) const {
  std::vector<std::pair<std::int64_t, std::size_t>> rooms;
  for (std::size_t node = 0; node < loads_.size(); ++node) {
    if (const std::int64_t count = room(node, loads_[node], request); count > 0)
      rooms.emplace_back(-count, node);
  }
  std::ranges::sort(rooms);
  std::vector<Placement> placements;
  for (const auto& entry : rooms) {
    for (Load load = loads_[entry.second]; room(entry.second, load, request) > 0;) {
      add(load, placements.emplace_back(place(entry.second, load, request)), 1);
      if (std::ssize(placements) == request.workers) return placements;
    }
  }
  return std::nullopt;
}

void Allocator::take(const std::vector<Placement>& placements) {
  for (const Placement& placement : placements) add(loads_[placement.node], placement, 1);
}

void Allocator::give_back(const std::vector<Placement>& placements) {
  for (const Placement& placement : placements) add(loads_[placement.node], placement, -1);
}

std::int64_t Allocator::slots_for(const Resources& request, std::int64_t limit) const {
  std::int64_t processes = 0;
  for (std::size_t node = 0; node < loads_.size(); ++node) {
    const Load idle{.gpus = std::vector<std::int64_t>(capacity_[node].gpus.size()),
                    .is_given_up = has_given_up(node)};
    processes = saturating_sum(processes, room(node, idle, request));
  }
  return std::min(saturating_product(processes / request.workers, request.lanes), limit);
}

std::vector<std::string> Allocator::visible_devices(const std::vector<Placement>& placements,
                                                    std::size_t rank) const {
  const Placement& own = placements[rank];
  const std::vector<Gpu>& gpus = capacity_[own.node].gpus;
  if (!own.gpus.empty() && is_mig(gpus[own.gpus.front()])) return {gpus[own.gpus.front()].id};
  std::vector<std::string> ids;
  for (const Placement& placement : placements) {
    if (placement.node != own.node) continue;
    for (const std::size_t gpu : placement.gpus) {
      if (!is_mig(gpus[gpu]) && std::ranges::count(ids, gpus[gpu].id) == 0)
        ids.push_back(gpus[gpu].id);
    }
  }
  return ids;
}

Resources Allocator::enlarged(Resources request, std::int64_t times) const {
  for (std::int64_t i = 0; i < times; ++i) {
    Resources larger = request;
    if (larger.gpu < whole_share) larger.gpu = std::min(2 * larger.gpu, whole_share);
    const Node& roomiest = *std::ranges::max_element(capacity_, {}, largest_memory);
    larger.gpu_bytes = std::min(2 * larger.gpu_bytes, largest_memory(roomiest));
    if (slots_for(larger, 1) > 0) request = larger;
  }
  return request;
}

Placement Allocator::place(std::size_t node, const Load& load, const Resources& request) const {
  Placement placement{.node = node, .cpu = request.cpu};
  if (!request.wants_gpu()) return placement;
  std::vector<std::size_t> by_load(load.gpus.size());
  std::iota(by_load.begin(), by_load.end(), 0);
  std::ranges::stable_sort(by_load, {}, [&](std::size_t gpu) { return load.gpus[gpu]; });
  for (const std::size_t gpu : by_load) {
    const auto share = share_of(capacity_[node].gpus[gpu], request);
    if (!share || load.gpus[gpu] + *share > whole_share) continue;
    placement.gpus.push_back(gpu);
    placement.gpu_share = *share;
    if (std::ssize(placement.gpus) == devices_in(request)) break;
  }
  return placement;
}

std::int64_t Allocator::room(std::size_t node, const Load& load, const Resources& request) const {
  if (load.is_given_up) return 0;
  const std::int64_t by_cpu =
      request.cpu > 0 ? (capacity_[node].cpu - load.cpu) / request.cpu : countless;
  if (!request.wants_gpu()) return by_cpu;
  std::int64_t shares = 0;
  for (std::size_t gpu = 0; gpu < load.gpus.size(); ++gpu) {
    if (const auto share = share_of(capacity_[node].gpus[gpu], request))
      shares += (whole_share - load.gpus[gpu]) / *share;
  }
  return std::min(by_cpu, shares / devices_in(request));
}

void Allocator::add(Load& load, const Placement& placement, std::int64_t sign) {
  load.cpu += sign * placement.cpu;
  for (const std::size_t gpu : placement.gpus) load.gpus[gpu] += sign * placement.gpu_share;
}

void check_fit(const Capacity& capacity, const Resources& request) {
  Resources one = request;
  one.workers = 1;
  const std::int64_t processes = Allocator(capacity).slots_for(one, request.workers);
  if (processes == request.workers) return;
  const auto size = [](const Node& node) { return std::pair(node.gpus.size(), node.cpu); };
  throw UsageError("resources_per_trial: a trial asks for " +
                   (processes == 0
                        ? shortfall(*std::ranges::max_element(capacity, {}, size), request)
                        : fmt::format("{} workers, but this run has room for {}. Each takes the "
                                      "CPUs and GPUs that are asked for.",
                                      request.workers, processes)));
}

std::int64_t count_slots(const Capacity& capacity, const Resources& request, std::int64_t limit) {
  check_fit(capacity, request);
  return Allocator(capacity).slots_for(request, limit);
}

}  // namespace tune
