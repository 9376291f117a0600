#pragma once

#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

namespace simulated_cuda {

struct Card {
  /// GPU-nnnnnnnn-0000 for card n.
  std::string uuid;
  /// Its entry in STAND_IN_GPUS, less the compute mode.
  std::string model;
  /// "", "exclusive" or "prohibited".
  std::string compute_mode;
  std::uint64_t bytes = 0;

  [[nodiscard]] bool is_partitioned() const { return model == "mig" || model == "shared"; }
};

/// The machine's cards, from STAND_IN_GPUS, such as "16,32:exclusive,mig". A number is the memory
/// in GiB. "mig" has two MIG instances of 10 GiB, and "shared" two that share 10 GiB.
inline std::vector<Card> read_cards() {
  const char* description = std::getenv("STAND_IN_GPUS");
  std::istringstream list(description != nullptr ? description : "");
  std::vector<Card> cards;
  for (std::string entry; std::getline(list, entry, ',');) {
    Card card{.uuid = "GPU-" + std::string(8, static_cast<char>('0' + cards.size())) + "-0000"};
    std::istringstream parts(entry);
    std::getline(parts, card.model, ':');
    std::getline(parts, card.compute_mode);
    card.bytes = (card.is_partitioned() ? 40 : std::stoull(card.model)) << 30U;
    cards.push_back(card);
  }
  return cards;
}

}  // namespace simulated_cuda
