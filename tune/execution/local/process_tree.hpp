#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace tune {

/// The environment variable that marks a worker, and is inherited by whatever it starts.
inline constexpr const char* worker_mark_variable = "TUNE_WORKER";

/// The file /proc/`pid`/`name`. Empty if the process has gone or is someone else's.
std::string read_proc(const char* pid, const char* name);

/// Signals everything that some workers started, and the workers: the processes in the sessions
/// that they lead, those whose mark begins with `mark`, and all descendants of both. The mark finds
/// a daemon that has left both its session and its parent.
void signal_trees(const std::vector<pid_t>& workers, const std::string& mark, int signal);

/// Signals all descendants of this process.
void signal_descendants(int signal);

/// A status from wait(2), as in "exited with status 1".
std::string describe_exit(int status);

}  // namespace tune
