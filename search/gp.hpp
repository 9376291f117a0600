#pragma once

#include "search/model_search.hpp"

namespace tune {

/// Bayesian optimisation: a Gaussian process on the scores, and the logarithm of the expected
/// improvement (Ament et al. 2023).
Model gp_model();

}  // namespace tune
