#include "tune/worker/runtime.hpp"

#include <array>
#include <cstdlib>
#include <utility>
#include <vector>

#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/protocol/messages.hpp"

namespace tune::worker {
namespace {

// `rand` and `random`. The C library keeps their position outside the state array, and stores it
// there only on `setstate`.
class CRuntime final : public Runtime {
 public:
  void seed(std::uint64_t seed) override {
    ::initstate(static_cast<unsigned>(seed), bytes(state), sizeof state);
    is_seeded_ = true;
  }

  void save_generators(Json& states) override {
    if (!is_seeded_) return;  // outside a trial, the C library's own array is in use
    ::setstate(bytes(state));
    states["c"] = state;
  }

  void load_generators(const Json& states) override {
    if (!is_seeded_ || !states.contains("c")) return;
    const auto saved = states.at("c").get<State>();
    ::initstate(1, bytes(aside), sizeof aside);
    state = saved;
    ::setstate(bytes(state));
  }

 private:
  using State = std::array<std::int32_t, 32>;
  static char* bytes(State& words) { return reinterpret_cast<char*>(words.data()); }

  // Static, because the C library points at them until the process ends.
  static inline State state{};
  static inline State aside{};
  bool is_seeded_ = false;
};

class AllRuntimes final : public Runtime {
 public:
  AllRuntimes() { add(std::make_unique<CRuntime>()); }

  void add(std::unique_ptr<Runtime> runtime) { runtimes_.push_back(std::move(runtime)); }

  void prepare(const std::string& device) override {
    for (const auto& runtime : runtimes_) runtime->prepare(device);
  }
  void seed(std::uint64_t seed) override {
    for (const auto& runtime : runtimes_) runtime->seed(seed);
  }
  void save_generators(Json& states) override {
    for (const auto& runtime : runtimes_) runtime->save_generators(states);
  }
  void load_generators(const Json& states) override {
    for (const auto& runtime : runtimes_) runtime->load_generators(states);
  }
  void save_settings(Json& settings) override {
    for (const auto& runtime : runtimes_) runtime->save_settings(settings);
  }
  void load_settings(const Json& settings) override {
    for (const auto& runtime : runtimes_) runtime->load_settings(settings);
  }
  std::int64_t trim_device_memory() override {
    std::int64_t bytes = 0;
    for (const auto& runtime : runtimes_) bytes += runtime->trim_device_memory();
    return bytes;
  }

 private:
  std::vector<std::unique_ptr<Runtime>> runtimes_;
};

AllRuntimes& instance() {
  static AllRuntimes runtimes;
  return runtimes;
}

}  // namespace

void add_runtime(std::unique_ptr<Runtime> runtime) { instance().add(std::move(runtime)); }

Runtime& all_runtimes() { return instance(); }

Json generator_states() {
  Json states = Json::object();
  instance().save_generators(states);
  return states;
}

void put_back_generators(const Json& states) {
  if (generator_states() != states) instance().load_generators(states);
}

void write_generators(const std::filesystem::path& dir, const Json& states) {
  write_file(dir / protocol::generators_file, to_text(states));
}

Json read_generators(const std::filesystem::path& dir) {
  const auto file = dir / protocol::generators_file;
  if (!std::filesystem::exists(file)) return {};
  try {
    return parse_json(read_file(file));
  } catch (const std::exception& error) {
    throw Error(file.string() + " is damaged: " + error.what());
  }
}

std::optional<GeneratorLoad>& current_generator_load() {
  static std::optional<GeneratorLoad> load;
  return load;
}

}  // namespace tune::worker
