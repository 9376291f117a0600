#pragma once

#include <functional>

namespace tune {

/// A scheduler's or searcher's answer: run `work` off the event loop, and then ask again. Facts go
/// on arriving meanwhile, so `work` must own all that it touches.
struct Compute {
  std::function<void()> work;
};

}  // namespace tune
