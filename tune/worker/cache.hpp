#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tune/core/config.hpp"
#include "tune/protocol/messages.hpp"
#include "tune/worker/clean_process.hpp"
#include "tune/worker/memory_gauge.hpp"
#include "tune/worker/trial.hpp"

namespace tune::worker {

/// What trials keep for each other in one process: the store behind `Trial::cached`.
class Cache {
 public:
  /// A value is kept apart for each value of the parameters that its maker has read, and is made
  /// again if an earlier attempt has written to its tensors.
  const void* find_or_make(const std::string& key, const detail::Recipe& recipe,
                           protocol::AttemptId attempt, const Config& config);

  /// The memory that the process holds besides the cache.
  Memory memory_outside();

  /// Counts all the memory that the process holds now as cached, and so as no leak.
  void adopt_memory() { inside_ = gauge_.measure(); }

  [[nodiscard]] CleanProcess& process() { return process_; }

 private:
  struct Entry {
    std::type_index type;
    std::shared_ptr<const void> value;
    /// By path, and "" for the whole config. Null stands for a parameter that is absent.
    std::map<std::string, Json> parameters;
    std::int64_t writes = 0;
    std::int64_t bytes = 0;
    protocol::AttemptId last_user;
  };
  using Entries = std::list<Entry>;

  Entry make(const std::string& key, const detail::Recipe& recipe, const Config& config);
  void drop(Entries& entries, Entries::iterator entry);
  /// Counts what `work` takes as cached, and returns that.
  std::int64_t adopting(const std::function<void()>& work);

  CleanProcess process_;
  // The one that was used last comes last.
  std::map<std::string, Entries> entries_;
  // Dropped, but a class trainable's object may still refer to them.
  std::vector<std::shared_ptr<const void>> retired_;
  MemoryGauge gauge_;
  Memory inside_;
};

}  // namespace tune::worker
