#pragma once

#include <memory>

#include "tune/config/registry.hpp"

namespace tune {

/// Random search, with each sample repeated over the space's grid. A trial's config depends on the
/// seed and its id alone.
std::unique_ptr<Searcher> make_random_search(Options& options, const Problem& problem);

}  // namespace tune
