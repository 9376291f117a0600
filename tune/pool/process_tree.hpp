#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace tune {

/// The environment variable that marks a worker, and is inherited by whatever it starts.
inline constexpr const char* worker_mark_variable = "TUNE_WORKER";

/// Signals everything that some workers started, and the workers: the processes in the sessions
/// that they lead, those whose mark begins with `mark`, and all descendants of both. The mark finds
/// a daemon that has left both its session and its parent.
void signal_trees(const std::vector<pid_t>& workers, const std::string& mark, int signal);

}  // namespace tune
