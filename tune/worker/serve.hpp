#pragma once

#include <map>
#include <string>

#include "tune/worker/trial.hpp"

namespace tune {

/// Whether tune started this process to run trials. A program that both calls `tune::run` and
/// holds the trainables asks this first.
bool is_worker();

/// Runs the trials that tune sends until it has no more, and returns the exit status for `main`.
int serve(int argc, char** argv, std::map<std::string, TrainFunction> trainables);

}  // namespace tune
