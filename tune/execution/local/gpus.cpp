#include "tune/execution/local/gpus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "tune/core/error.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

using Gpus = std::vector<Gpu>;

bool is_in_pci_order(const std::vector<Card>& cards, const CudaEnvironment& environment) {
  return environment.is_pci_order ||
         std::ranges::all_of(cards, [&](const Card& card) { return card.model == cards[0].model; });
}

Gpus devices_of(const Card& card, const std::string& id) {
  if (!card.is_partitioned) {
    return {{.id = id,
             .bytes = card.bytes,
             .sharing = card.is_exclusive ? GpuSharing::exclusive : GpuSharing::time_sliced}};
  }
  Gpus instances;
  for (const MigInstance& each : card.instances) {
    instances.push_back({.id = each.uuid, .bytes = each.bytes});
  }
  return instances;
}

// An index is passed on as it is, since only CUDA knows which card it means: by default it counts
// the fastest first. If the cards differ, assume the least memory that any of them has.
Gpus by_index(std::size_t index, const std::vector<Card>& cards,
              const CudaEnvironment& environment) {
  if (index >= cards.size()) return {};
  if (is_in_pci_order(cards, environment)) return devices_of(cards[index], std::to_string(index));
  return devices_of({.bytes = std::ranges::min(cards, {}, &Card::bytes).bytes,
                     .is_exclusive = std::ranges::any_of(cards, &Card::is_exclusive)},
                    std::to_string(index));
}

// A UUID may be cut short, as long as it fits only one device.
Gpus by_uuid(const std::string& prefix, const std::vector<Card>& cards) {
  std::vector<Gpus> matches;
  for (const Card& card : cards) {
    if (card.uuid.starts_with(prefix)) matches.push_back(devices_of(card, card.uuid));
    for (const MigInstance& instance : card.instances) {
      if (instance.uuid.starts_with(prefix) || instance.path == prefix) {
        matches.push_back({{.id = instance.uuid, .bytes = instance.bytes}});
      }
    }
  }
  return matches.size() == 1 ? matches.front() : Gpus{};
}

bool is_uuid(const std::string& id) { return id.starts_with("GPU-") || id.starts_with("MIG-"); }

// None if `id` is not valid.
Gpus resolve(const std::string& id, const std::vector<Card>& cards,
             const CudaEnvironment& environment) {
  if (is_uuid(id)) return by_uuid(id, cards);
  // Like CUDA, this skips spaces before a number and ignores whatever follows it.
  char* end = nullptr;
  const long index = std::strtol(id.c_str(), &end, 10);
  if (end == id.c_str() || index < 0) return {};
  return by_index(static_cast<std::size_t>(index), cards, environment);
}

// A daemon that was started for the devices "2,3" shows them to its clients as 0 and 1. So where
// `ids` are among those, they become UUIDs, which mean the same to both. Where NVML cannot tell
// which card an index means, they become the daemon's numbers.
std::vector<std::string> named_for_mps(std::vector<std::string> ids, const std::vector<Card>& cards,
                                       const CudaEnvironment& environment) {
  if (!environment.mps || !environment.mps->visible_devices) return ids;
  const std::vector<std::string> served = split(*environment.mps->visible_devices, ',');
  const auto is_served = [&](const std::string& id) { return std::ranges::count(served, id) > 0; };
  if (!std::ranges::all_of(ids, is_served)) return ids;
  for (std::string& id : ids) {
    if (!is_uuid(id) && !is_in_pci_order(cards, environment)) {
      id = std::to_string(std::ranges::find(served, id) - served.begin());
      continue;
    }
    for (std::size_t index = 0; index < cards.size(); ++index) {
      if (id == std::to_string(index)) id = cards[index].uuid;
    }
  }
  return ids;
}

// The list ends at its first invalid entry, or where it changes between indices and UUIDs. A
// device that comes twice voids all of it.
Gpus listed_gpus(const std::vector<std::string>& ids, const std::vector<Card>& cards,
                 const CudaEnvironment& environment) {
  Gpus gpus;
  std::set<std::string> seen;
  for (const std::string& id : ids) {
    const Gpus found = resolve(id, cards, environment);
    if (found.empty() || is_uuid(id) != is_uuid(ids.front())) break;
    for (const Gpu& gpu : found) {
      if (!seen.insert(gpu.id).second) return {};
      gpus.push_back(gpu);
    }
  }
  return gpus;
}

bool is_prohibited(const Gpu& gpu, const std::vector<Card>& cards,
                   const CudaEnvironment& environment) {
  for (std::size_t index = 0; index < cards.size(); ++index) {
    if (gpu.id == cards[index].uuid ||
        (gpu.id == std::to_string(index) && is_in_pci_order(cards, environment))) {
      return cards[index].is_prohibited;
    }
  }
  return false;
}

// Under MPS an exclusive card can be shared, since the MPS server is its one process.
Gpus shared_as_in(const CudaEnvironment& environment, Gpus gpus) {
  for (Gpu& gpu : gpus) {
    if (environment.mps) gpu.sharing = GpuSharing::mps;
  }
  return gpus;
}

}  // namespace

CudaEnvironment CudaEnvironment::of_this_process() {
  CudaEnvironment environment;
  if (const char* devices = std::getenv("CUDA_VISIBLE_DEVICES")) {
    environment.visible_devices = devices;
  }
  const char* order = std::getenv("CUDA_DEVICE_ORDER");
  environment.is_pci_order = order != nullptr && std::string_view(order) == "PCI_BUS_ID";
  environment.mps = find_mps_daemon();
  return environment;
}

Gpus visible_gpus(const std::vector<Card>& cards, const CudaEnvironment& environment) {
  std::optional<std::string> list = environment.visible_devices;
  if (!list && environment.mps) list = environment.mps->visible_devices;
  Gpus gpus;
  if (list) {
    gpus = listed_gpus(named_for_mps(split(*list, ','), cards, environment), cards, environment);
  } else {
    for (const Card& card : cards)
      std::ranges::copy(devices_of(card, card.uuid), std::back_inserter(gpus));
  }
  std::erase_if(gpus, [&](const Gpu& gpu) { return is_prohibited(gpu, cards, environment); });
  return shared_as_in(environment, std::move(gpus));
}

Gpus declared_gpus(const std::vector<std::string>& ids, const std::vector<Card>& cards,
                   const CudaEnvironment& environment) {
  for (const std::string& id : ids) {
    if (id.empty() || std::ranges::count(ids, id) == 1) continue;
    throw UsageError(
        fmt::format("--gpus names \"{}\" twice. To share a device, ask for a fraction of it.", id));
  }
  Gpus gpus;
  for (const std::string& id : named_for_mps(ids, cards, environment)) {
    if (id.empty()) continue;
    const Gpus found = resolve(id, cards, environment);
    gpus.emplace_back(found.size() == 1 ? found.front() : Gpu()).id = id;
  }
  return shared_as_in(environment, std::move(gpus));
}

}  // namespace tune
