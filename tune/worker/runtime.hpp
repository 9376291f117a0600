#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "tune/core/json.hpp"

namespace tune::worker {

/// A library with state that outlives a trial: random generators, or memory on a device. The
/// worker keeps that state from showing in the next trial. C's `rand` and libtorch are two.
class Runtime {
 public:
  Runtime() = default;
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  virtual ~Runtime() = default;

  /// Called before each trial. Throws if the library cannot use `device`.
  virtual void prepare(const std::string& /*device*/) {}

  virtual void seed(std::uint64_t seed) = 0;
  /// Adds its generators' states to `states`, each under a name of its own.
  virtual void save_generators(Json& states) = 0;
  /// Restores those of its generators that `states` holds.
  virtual void load_generators(const Json& states) = 0;

  /// Hands unused device memory back, and returns how much is still in use.
  virtual std::int64_t trim_device_memory() { return 0; }
};

/// Call it before `tune::serve`.
void add_runtime(std::unique_ptr<Runtime> runtime);

/// Every runtime of this process, as one.
Runtime& all_runtimes();

/// Stores the generators of all runtimes in `dir`, and returns what it stored.
Json write_generators(const std::filesystem::path& dir);
/// Restores them, and returns false if `dir` has none.
bool read_generators(const std::filesystem::path& dir);

/// What this process is doing, which decides whether loading state also restores generators.
enum class Activity : std::uint8_t { no_trial, resuming_trial, running_trial };
Activity& current_activity();

}  // namespace tune::worker
