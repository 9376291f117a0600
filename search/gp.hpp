#pragma once

#include "search/model_search.hpp"

namespace tune {

/// Bayesian optimisation: a Gaussian process on the scores, and the logarithm of the expected
/// improvement (Ament et al. 2023). A second process learns where trials fail.
Model::Proposer fit_gp_to_scores(const Encoding& encoding, const Evidence& evidence);

}  // namespace tune
