#pragma once

#include "search/model_search.hpp"

namespace tune {

/// The multivariate tree-structured Parzen estimator (Bergstra et al. 2011; Watanabe 2023): it
/// proposes where good trials are dense and the others are not.
Model tpe_model();

}  // namespace tune
