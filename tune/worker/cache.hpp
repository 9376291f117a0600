#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <typeindex>

#include "tune/worker/memory_gauge.hpp"

namespace tune::worker {

/// What trials keep for each other in one process: the store behind `Trial::cached`.
class Cache {
 public:
  const void* find_or_make(const std::string& key, std::type_index type,
                           const std::function<std::shared_ptr<const void>()>& make);

  /// The memory that the process holds besides the cache.
  Memory memory_outside();

  /// Counts all the memory that the process holds now as cached, and so as no leak.
  void adopt_memory() { inside_ = gauge_.measure(); }

 private:
  struct Entry {
    std::type_index type;
    std::shared_ptr<const void> value;
  };

  std::map<std::string, Entry> entries_;
  MemoryGauge gauge_;
  Memory inside_;
};

}  // namespace tune::worker
