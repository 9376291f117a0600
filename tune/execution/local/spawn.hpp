#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "tune/core/descriptor.hpp"

// Starting a process. posix_spawn cannot set the working directory in glibc 2.28, and conda-forge's
// Boost.Process needs a newer libstdc++ than a manylinux wheel may.

namespace tune {

/// The two ends of a pipe or a socket pair, of which a child gets `theirs`.
struct Ends {
  Descriptor ours;
  Descriptor theirs;
};

/// `name` is for errors. Both throw a SystemError.
Ends open_pipe(const std::string& name);
Ends open_socket_pair(const std::string& name);

struct Spawn {
  /// The first word is the program's path.
  std::vector<std::string> command;
  /// Each is NAME=VALUE.
  std::vector<std::string> environment;
  std::filesystem::path working_dir;
  /// What become the child's descriptors 0 to 3: each the `theirs` of some Ends, its own number, or
  /// -1 for /dev/null. It inherits no others.
  std::array<int, 4> descriptors;
  /// Otherwise it gets a session of its own, which keeps Ctrl-C from it.
  bool is_foreground = false;
};

/// Starts the program. Throws a SystemError.
pid_t spawn(const Spawn& request);

/// For a forked child: closes every descriptor from `first` on, except `kept`.
void close_descriptors(int first, int kept);

}  // namespace tune
