#include "tune/worker/cache.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "tune/core/random.hpp"
#include "tune/worker/runtime.hpp"

namespace tune::worker {
namespace {

// How many older values stay under one key, since a searched float gives each trial its own.
constexpr std::size_t most_values = 16;
constexpr std::int64_t most_bytes = 1U << 30U;

std::shared_ptr<const void> make_with_own_generators(
    const std::string& key, const std::function<std::shared_ptr<const void>()>& make) {
  Runtime& runtimes = all_runtimes();
  Json generators;
  runtimes.save_generators(generators);
  runtimes.seed(Random(0).split(key).below(1U << 31U));
  try {
    auto value = make();
    runtimes.load_generators(generators);
    return value;
  } catch (...) {
    runtimes.load_generators(generators);
    throw;
  }
}

Json parameter(const Config& config, const std::string& path) {
  const Json* value = path.empty() ? &config.json() : find_path(config.json(), path);
  return value != nullptr ? *value : Json();
}

}  // namespace

const void* Cache::find_or_make(const std::string& key, const detail::Recipe& recipe,
                                protocol::AttemptId attempt, const Config& config) {
  if (!process_.has_object()) retired_.clear();
  Entries& entries = entries_[key];
  if (!entries.empty() && entries.front().type != recipe.type) {
    throw Error(fmt::format("\"{}\" is already cached with another type. Use another key.", key));
  }
  const auto* outer_reader = std::exchange(Config::on_read, nullptr);
  auto found = std::ranges::find_if(entries, [&](const Entry& entry) {
    return std::ranges::all_of(entry.parameters, [&](const auto& each) {
      return parameter(config, each.first) == each.second;
    });
  });
  if (found != entries.end() && found->last_user != attempt &&
      recipe.count_writes(found->value.get()) != found->writes) {
    drop(entries, std::exchange(found, entries.end()));
  }
  if (found == entries.end()) {
    const auto add_bytes = [](std::int64_t sum, const Entry& each) { return sum + each.bytes; };
    while (entries.size() > most_values ||
           std::accumulate(entries.begin(), entries.end(), std::int64_t{0}, add_bytes) > most_bytes)
      drop(entries, entries.begin());
    found = entries.insert(entries.end(), make(key, recipe, config));
  }
  entries.splice(entries.end(), entries, found);
  found->last_user = attempt;
  // A maker that uses another cached value depends on all that that one does.
  Config::on_read = outer_reader;
  for (const auto& each : found->parameters) {
    if (outer_reader != nullptr) (*outer_reader)(config, each.first);
  }
  return found->value.get();
}

Cache::Entry Cache::make(const std::string& key, const detail::Recipe& recipe,
                         const Config& config) {
  Entry entry{.type = recipe.type};
  const Json& values = config.json();
  std::set<std::string> paths;
  // The path in a part of the config, as from `get<Config>`, says nothing about the whole.
  const Config::Reader reader = [&](const Config& read, std::string_view path) {
    const auto* self = std::exchange(Config::on_read, nullptr);
    paths.emplace(read.json() == values ? path : "");
    Config::on_read = self;
  };
  const auto make_and_watch = [&] {
    Config::on_read = &reader;
    const std::unique_ptr<const Config::Reader, void (*)(const Config::Reader*)> watching(
        &reader, [](const Config::Reader* /*reader*/) { Config::on_read = nullptr; });
    return recipe.make();
  };
  entry.bytes = adopting([&] {
    process_.keeping([&] { entry.value = make_with_own_generators(key, make_and_watch); });
  });
  for (const std::string& path : paths) entry.parameters[path] = parameter(config, path);
  entry.writes = recipe.count_writes(entry.value.get());
  return entry;
}

void Cache::drop(Entries& entries, Entries::iterator entry) {
  if (process_.has_object()) {
    retired_.push_back(entry->value);
    inside_.host -= entry->bytes;  // so that a worker in which these pile up is replaced
  }
  adopting([&] { entries.erase(entry); });
}

std::int64_t Cache::adopting(const std::function<void()>& work) {
  const Memory inside = inside_;
  const Memory before = gauge_.measure();
  work();
  const Memory after = gauge_.measure();
  inside_ = {.host = inside.host + after.host - before.host,
             .device = inside.device + after.device - before.device};
  return (after.host - before.host) + (after.device - before.device);
}

Memory Cache::memory_outside() {
  const Memory all = gauge_.measure();
  return {.host = std::max<std::int64_t>(all.host - inside_.host, 0),
          .device = std::max<std::int64_t>(all.device - inside_.device, 0)};
}

}  // namespace tune::worker
