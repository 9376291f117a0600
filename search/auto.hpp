#pragma once

#include <memory>

#include "tune/config/registry.hpp"

namespace tune {

/// The model that did best on problems of this shape. docs/search.md has the measurements.
std::unique_ptr<Searcher> make_auto_search(Options& options, const Problem& problem);

}  // namespace tune
