#pragma once

#include <memory>

#include "tune/core/scheduler.hpp"
#include "tune/core/searcher.hpp"
#include "tune/rerun/finalists.hpp"

namespace tune {

/// What takes the place of the config's "search" and "scheduler" in an experiment of reruns.
struct RerunAlgorithms {
  std::unique_ptr<Searcher> searcher;
  std::unique_ptr<Scheduler> scheduler;
};

/// One trial, for `retrain` and `replay`.
RerunAlgorithms algorithms_for(const Rerun& rerun);

/// A trial for each finalist and seed, seed by seed, until the finalist is dropped.
RerunAlgorithms algorithms_for(const Finalists& finalists);

}  // namespace tune
