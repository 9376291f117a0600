#pragma once

#include "search/model_search.hpp"

namespace tune {

/// For several objectives or constraints: a Gaussian process for each. It maximises the expected
/// gain in hypervolume, times the chance that the constraints hold.
Model::Proposer fit_gp_to_front(const Encoding& encoding, const Evidence& evidence);

}  // namespace tune
