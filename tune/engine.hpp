#pragma once

// Everything needed to run an experiment from C++, with schedulers and searchers of your own. Link
// tune::engine.

#include "tune/engine/run.hpp"
#include "tune/worker.hpp"
