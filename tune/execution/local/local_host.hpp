#pragma once

#include <functional>
#include <memory>

#include "tune/core/loop.hpp"
#include "tune/execution/pool/launcher.hpp"

namespace tune {

/// This machine's clock, threads, processes and signals, on one Boost.Asio loop. When it is
/// destroyed, the process has its own signal handlers back.
class LocalHost : public Loop, public Launcher {
 public:
  static std::unique_ptr<LocalHost> create();

  /// Runs `task` after the events that have already come.
  virtual void soon(Task task) = 0;

  /// Starts a program that is spoken to on its standard input and output, and is trusted to exit
  /// when those close: nothing kills it if this process dies.
  virtual std::unique_ptr<Process> launch_piped(const std::vector<std::string>& command,
                                                ProcessEvents events) = 0;

  /// Calls `handler` with what comes on that descriptor, and at last with nothing. A host reads
  /// only one.
  virtual void on_input(int descriptor, std::function<void(std::string_view)> handler) = 0;

  /// The address under which a group's leader is found. By default it is this machine's loopback.
  virtual void set_address(std::string address) = 0;

  /// Calls `handler` for each INT, TERM or HUP from now on.
  virtual void on_interrupt(std::function<void(int signal)> handler) = 0;

  /// Calls `handler` at the first USR1.
  virtual void on_stop_request(std::function<void()> handler) = 0;

  /// Runs callbacks until `stop`, or until one of them throws.
  virtual void run() = 0;
  virtual void stop() = 0;
};

}  // namespace tune
