#pragma once

#include <vector>

namespace tune {

/// One parameter's value in each trial. Only the order of the values matters, and for categories
/// only which are equal. None is NaN.
struct Feature {
  std::vector<double> values;
  bool is_category = false;
};

/// For each feature, how much worse a forest of random trees predicts the scores' ranks when it is
/// shuffled, as a share of their variance. Trials are judged only by trees that have not seen
/// them, so a feature that has no effect gets about 0. No score is NaN.
std::vector<double> importances(const std::vector<Feature>& features,
                                const std::vector<double>& scores);

}  // namespace tune
