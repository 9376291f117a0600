#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tune/execution/pool/leak_watch.hpp"
#include "tune/execution/pool/pool.hpp"

namespace tune {

/// What the pool knows of one worker.
struct Pool::Worker {
  WorkerId id;
  Resources request;
  // One for each rank.
  std::vector<Placement> placements;
  // Rank 0's. A group tells each of the others its own.
  std::string device;
  Lanes lanes;
  std::int64_t attempts = 0;
  bool has_greeted = false;
  bool has_failed_to_start = false;
  // It takes no more attempts, and is dismissed after those that it has.
  bool is_retiring = false;
  bool is_leaving = false;
  // When its lanes were first found ready for their next Step.
  std::optional<double> due_since;
  // Once it is killed: why, and how many lanes it had.
  std::optional<std::string> kill_reason;
  std::int64_t lanes_lost = 0;
  LeakWatch host_memory;
  LeakWatch device_memory{0};
  std::unique_ptr<Connection> connection;
};

}  // namespace tune
