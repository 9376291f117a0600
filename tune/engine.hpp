#pragma once

// Runs an experiment from C++, with schedulers and searchers of your own, and reads the results of
// any. The built-in algorithms are in tune/searchers.hpp and tune/schedulers.hpp. Link
// tune::engine.

#include "tune/commands/run/run.hpp"
#include "tune/views/results.hpp"
#include "tune/worker.hpp"
