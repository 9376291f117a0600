#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tune {

/// A worker's process, real or simulated. Destroying it kills it and all that it started, and no
/// event follows.
class Process {
 public:
  Process() = default;
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  virtual ~Process() = default;

  [[nodiscard]] virtual std::int64_t pid() const = 0;

  /// Never blocks. Returns false if the process has not been reading what it was sent.
  virtual bool send(std::string line) = 0;

  /// Delivers, before it returns, all the output that the process has written so far.
  virtual void drain_output() = 0;

  /// Closes our side of the socket, which tells a worker to exit.
  virtual void hang_up() = 0;

  /// Sends TERM, or with `is_forced` KILL, to the process and all that it started.
  virtual void kill(bool is_forced) = 0;
};

/// How a process ended.
struct Exit {
  enum class Cause : std::uint8_t { success, killed, error };

  /// `killed` is for KILL, which may have been ours.
  Cause cause = Cause::error;
  /// Reads like "exited with status 1".
  std::string description;
};

struct ProcessEvents {
  /// Bytes from its socket. None at all means that it can take no more orders.
  std::function<void(std::string_view bytes)> on_input;
  /// Bytes from its standard output and error.
  std::function<void(std::string_view bytes)> on_output;
  /// The last event, after all input and output.
  std::function<void(const Exit&)> on_exit;
  /// For rank 0 of a group, the first event: the address and port for the other ranks.
  std::function<void(const std::string& address, std::int64_t port)> on_address;
};

struct Launch {
  /// The program's full path, and its arguments.
  std::vector<std::string> command;
  std::filesystem::path working_dir;
  /// Added to this process's own environment.
  std::map<std::string, std::string> environment;
  /// An index into the run's capacity.
  std::size_t node = 0;
  /// If so, it gets a port that is free on its machine as MASTER_PORT, and that machine's address
  /// as MASTER_ADDR, unless `environment` has one.
  bool leads_group = false;
  /// If so, it shares this process's standard streams and terminal, and has no output events.
  bool is_foreground = false;
};

class Launcher {
 public:
  Launcher() = default;
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  virtual ~Launcher() = default;

  /// The events come from the loop, never from inside this call. A process that cannot be started
  /// has only `on_exit`.
  virtual std::unique_ptr<Process> launch(const Launch& launch, ProcessEvents events) = 0;
};

}  // namespace tune
