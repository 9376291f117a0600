#pragma once

#include "search/model_search.hpp"

namespace tune {

/// For when most trials are stopped early: a Gaussian process on their places after equal training.
/// It takes the best of some random configs, and leaves the finer choice to the scheduler. Homing
/// in on the best would have that train near copies of it to their ends.
Model::Proposer fit_gp_to_ranks(const Encoding& encoding, const Evidence& evidence);

}  // namespace tune
