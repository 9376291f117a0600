#include "tune/pool/gpus.hpp"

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

Gpus devices_of(const Card& card, const std::string& id) {
  if (!card.is_partitioned) return {{.id = id, .bytes = card.bytes}};
  Gpus instances;
  for (const MigInstance& each : card.instances) {
    instances.push_back({.id = each.uuid, .bytes = each.bytes});
  }
  return instances;
}

// An index is passed on as it is, since only CUDA knows which card it means: by default it counts
// the fastest first. Where the cards differ, the index is trusted with the smallest one's memory.
Gpus by_index(std::size_t index, const std::vector<Card>& cards,
              const CudaEnvironment& environment) {
  if (index >= cards.size()) return {};
  const bool is_same_order =
      environment.is_pci_order ||
      std::ranges::all_of(cards, [&](const Card& card) { return card.model == cards[0].model; });
  if (is_same_order) return devices_of(cards[index], std::to_string(index));
  return {{.id = std::to_string(index), .bytes = std::ranges::min(cards, {}, &Card::bytes).bytes}};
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

}  // namespace

CudaEnvironment CudaEnvironment::of_this_process() {
  CudaEnvironment environment;
  if (const char* devices = std::getenv("CUDA_VISIBLE_DEVICES")) {
    environment.visible_devices = devices;
  }
  const char* order = std::getenv("CUDA_DEVICE_ORDER");
  environment.is_pci_order = order != nullptr && std::string_view(order) == "PCI_BUS_ID";
  return environment;
}

Gpus visible_gpus(const std::vector<Card>& cards, const CudaEnvironment& environment) {
  Gpus gpus;
  if (!environment.visible_devices) {
    for (const Card& card : cards) {
      std::ranges::copy(devices_of(card, card.uuid), std::back_inserter(gpus));
    }
    return gpus;
  }
  // The list ends at its first invalid entry, or where it changes between indices and UUIDs. A
  // device that comes twice voids all of it.

  std::set<std::string> seen;
  for (const std::string& id : split(*environment.visible_devices, ',')) {
    const Gpus found = resolve(id, cards, environment);
    if (found.empty() || is_uuid(id) != is_uuid(*environment.visible_devices)) break;
    for (const Gpu& gpu : found) {
      if (!seen.insert(gpu.id).second) return {};
      gpus.push_back(gpu);
    }
  }
  return gpus;
}

Gpus declared_gpus(const std::vector<std::string>& ids, const std::vector<Card>& cards,
                   const CudaEnvironment& environment) {
  Gpus gpus;
  for (const std::string& id : ids) {
    if (id.empty()) continue;
    if (std::ranges::count(ids, id) > 1) {
      throw UsageError(fmt::format(
          "--gpus names \"{}\" twice. To share a device, ask for a fraction of it.", id));
    }
    const Gpus found = resolve(id, cards, environment);
    gpus.push_back({.id = id, .bytes = found.size() == 1 ? found.front().bytes : 0});
  }
  return gpus;
}

}  // namespace tune
