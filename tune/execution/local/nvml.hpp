#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tune {

struct MigInstance {
  std::string uuid;
  /// Its older name, "MIG-<the card's UUID>/<GPU instance>/<compute instance>".
  std::string path;
  std::int64_t bytes = 0;
};

struct Card {
  std::string uuid;
  std::string model;
  std::string pci_address;
  std::int64_t bytes = 0;
  /// By its compute mode, it takes one process at a time, or none.
  bool is_exclusive = false;
  bool is_prohibited = false;
  /// In MIG mode a card runs work only on its instances.
  bool is_partitioned = false;
  std::vector<MigInstance> instances;
};

/// The cards that NVIDIA's management library reports, in PCI order. The library is loaded here,
/// so there are none, and no error, on a machine without a driver.
std::vector<Card> query_nvml();

}  // namespace tune
