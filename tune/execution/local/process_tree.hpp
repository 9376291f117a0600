#pragma once

#include <sys/types.h>

#include <functional>
#include <set>
#include <string>

#include "tune/execution/pool/launcher.hpp"

namespace tune {

/// The environment variable that marks a worker, and is inherited by whatever it starts.
inline constexpr const char* worker_mark_variable = "TUNE_WORKER";

/// The file /proc/`pid`/`name`. Empty if the process has gone or is someone else's.
std::string read_proc(const char* pid, const char* name);

/// Names processes that a search can skip, which saves reading their files in /proc.
using IsUnrelated = std::function<bool(pid_t)>;

/// Signals everything that some workers started, and the workers: the processes in the sessions
/// that they lead, those whose mark begins with one of `marks`, and all descendants of both. The
/// mark finds a daemon that has left both its session and its parent.
void signal_trees(const std::set<pid_t>& workers, const std::set<std::string>& marks, int signal,
                  const IsUnrelated& is_unrelated = {});

/// Signals all descendants of this process.
void signal_descendants(int signal);

/// From a status that wait(2) gave.
Exit exit_of(int status);

}  // namespace tune
