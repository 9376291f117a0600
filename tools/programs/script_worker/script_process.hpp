#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tune/core/descriptor.hpp"
#include "tune/execution/script/result_reader.hpp"

namespace tune {

/// A running script. Its output is copied to this process's own. Destroying this ends the script
/// and all that it started, which must be all of this process's descendants.
class ScriptProcess {
 public:
  /// `environment` is on top of this process's own. In the foreground, it may read the terminal.
  ScriptProcess(const std::vector<std::string>& command,
                const std::map<std::string, std::string>& environment, bool is_foreground);
  ScriptProcess(const ScriptProcess&) = delete;
  ScriptProcess& operator=(const ScriptProcess&) = delete;
  ~ScriptProcess();

  /// Waits for lines of its standard output or error, and returns all that have come so far. None
  /// means that it has exited.
  std::vector<OutputLine> next_lines();

  /// How it failed, as in "exited with status 1", once it has exited.
  [[nodiscard]] std::optional<std::string> failure() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Stream {
    Descriptor source;
    std::string unfinished;
    bool is_after_return = false;
  };

  /// Returns whether there was anything to read.
  bool read_some(int timeout_ms);
  void take(std::size_t index, std::string_view bytes);
  /// Returns whether any child is left.
  bool reap();

  std::array<Stream, 2> streams_;
  std::vector<OutputLine> lines_;
  pid_t pid_ = 0;
  int status_ = 0;
  bool has_spoken_ = false;
  std::optional<Clock::time_point> exited_at_;
};

}  // namespace tune
