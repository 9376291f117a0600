#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tune/core/json.hpp"

namespace tune::worker {

/// A library with state that outlives a trial: random generators, modes, or memory on a device. The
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

  /// The same for its process-wide modes, which are put back after each trial.
  virtual void save_settings(Json& /*settings*/) {}
  virtual void load_settings(const Json& /*settings*/) {}

  /// Hands unused device memory back, and returns how much is still in use.
  virtual std::int64_t trim_device_memory() { return 0; }
};

/// Call it before `tune::serve`.
void add_runtime(std::unique_ptr<Runtime> runtime);

/// Every runtime of this process, as one.
Runtime& all_runtimes();

/// The generators of all runtimes.
Json generator_states();
/// Sets them, unless they have those states already: setting a CUDA generator, even to its own
/// state, reseeds cuDNN's dropout.
void put_back_generators(const Json& states);

void write_generators(const std::filesystem::path& dir, const Json& states);
/// Null if `dir` has none.
Json read_generators(const std::filesystem::path& dir);

/// What becomes of a random generator that is part of the state being loaded.
struct GeneratorLoad {
  /// A resumed trial restores it. Any other gives it a new stream, if there is a `new_seed`.
  bool restores = false;
  std::optional<std::uint64_t> new_seed;
  /// If set, that is to happen only when the loop begins, and is added here.
  std::vector<std::function<void()>>* deferred = nullptr;
};

/// Nothing outside a trial.
std::optional<GeneratorLoad>& current_generator_load();

}  // namespace tune::worker
