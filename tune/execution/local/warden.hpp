#pragma once

#include <sys/types.h>

#include <string>

#include "tune/core/descriptor.hpp"

namespace tune {

/// A small detached process that waits for this one to end, however it does, and then kills the
/// workers and all that they started.
class Warden {
 public:
  /// The workers' marks begin with `mark`.
  explicit Warden(const std::string& mark);

  void watch(pid_t worker) const noexcept { tell(worker); }
  /// For a worker that has gone, since its process id will be used again.
  void forget(pid_t worker) const noexcept { tell(-worker); }

 private:
  void tell(pid_t news) const noexcept;

  Descriptor lifeline_;
};

}  // namespace tune
