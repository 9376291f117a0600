#pragma once

#include <functional>
#include <memory>

#include "tune/core/loop.hpp"
#include "tune/pool/launcher.hpp"

namespace tune {

/// This machine's clock, threads, processes and signals, on one Boost.Asio loop. When it is
/// destroyed, the process has its own signal handlers back.
class LocalHost : public Loop, public Launcher {
 public:
  static std::unique_ptr<LocalHost> create();

  /// Calls `handler` for each INT, TERM or HUP from now on.
  virtual void on_interrupt(std::function<void()> handler) = 0;

  /// Runs callbacks until `stop`, or until one of them throws.
  virtual void run() = 0;
  virtual void stop() = 0;
};

}  // namespace tune
