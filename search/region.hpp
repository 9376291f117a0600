#pragma once

#include "search/model_search.hpp"

namespace tune {

/// A model for when a scheduler stops trials early. It spreads trials over the promising region
/// and leaves the choice among them to the scheduler. A model that homes in on the best would
/// have the scheduler train near twins of it to their ends.
Model region_model();

}  // namespace tune
