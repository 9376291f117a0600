#pragma once

// Runs an experiment from C++, with schedulers and searchers of your own. The built-in ones are in
// tune/searchers.hpp and tune/schedulers.hpp. Link tune::engine.

#include "tune/commands/run/run.hpp"
#include "tune/worker.hpp"
