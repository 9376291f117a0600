#pragma once

#include <torch/types.h>

namespace tune {

/// Writes `scale` times the product of each pair of float matrices to `result`, whose rows are
/// dense. All three have the shape [batch, rows, columns], and none overlap.
///
/// On one CPU thread, each number adds its terms in a fixed order. Unlike libtorch's, it does not
/// depend on the rest of the batch, or on where in memory it lies.
void multiply_into(const torch::Tensor& result, const torch::Tensor& left,
                   const torch::Tensor& right, double scale = 1);

}  // namespace tune
