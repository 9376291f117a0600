#pragma once

// Training the models of several lanes as one, with libtorch. Link tune::torch.

#include <torch/optim/optimizer.h>
#include <torch/types.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "tune/worker.hpp"

namespace tune {

/// A generator on the CPU for the lane's draws in this iteration.
torch::Generator step_generator(const Lane& lane);

/// A tensor of the host on `device`. The copy does not wait for a GPU.
torch::Tensor send_to(torch::Device device, const torch::Tensor& tensor);

/// Stacks tensors of one shape, and makes each a view of its row of the result. So what is written
/// to the stack is written to the lanes.
torch::Tensor stack_in_place(const std::vector<torch::Tensor>& lanes);
/// The same, into `stack`.
void stack_in_place(const std::vector<torch::Tensor>& lanes, const torch::Tensor& stack);

/// Steps the ordinary optimizers of several lanes at once. Make one for each `step` of a stack.
///
/// The lanes' parameters and moments become views of its stacked tensors, so their own modules and
/// optimizers, and so their checkpoints, are always up to date. Each lane keeps its own options and
/// count of steps. The options are read at each step, so an LR scheduler works as it does alone.
class StackedOptimizer {
 public:
  /// Where each parameter lies in a matrix that has a row of `size` numbers for each lane.
  struct Layout {
    std::int64_t size = 0;
    /// A view of that matrix for each parameter, in the optimizer's order.
    std::function<std::vector<torch::Tensor>(const torch::Tensor& matrix)> views;
  };

  /// They are all Adam, all AdamW or all SGD, each with one group of parameters of the same shapes.
  explicit StackedOptimizer(const std::vector<torch::optim::Optimizer*>& lanes);
  StackedOptimizer(const std::vector<torch::optim::Optimizer*>& lanes, const Layout& layout);
  StackedOptimizer(const StackedOptimizer&) = delete;
  StackedOptimizer& operator=(const StackedOptimizer&) = delete;
  ~StackedOptimizer();

  /// In the optimizers' order. Each has the lanes as its first dimension, and requires a gradient.
  [[nodiscard]] const std::vector<torch::Tensor>& parameters() const { return parameters_; }

  /// From now on, cuts each lane's gradient to its own greatest norm. 0 means no limit.
  void clip_to(const std::vector<double>& norms);

  /// Takes a step down the gradient of `losses`, which has one for each lane.
  void descend(const torch::Tensor& losses);

  /// For code that works out gradients itself: it fills `gradient`, and calls `step`. Both
  /// matrices have a row for each lane.
  [[nodiscard]] const torch::Tensor& values() const { return values_; }
  [[nodiscard]] const torch::Tensor& gradient() const { return gradient_; }
  void step();

  /// How one kind of optimizer steps.
  class Rule;

 private:
  torch::Tensor values_;
  torch::Tensor gradient_;
  std::vector<torch::Tensor> parameters_;
  std::vector<torch::Tensor> gradients_;
  torch::Tensor greatest_norms_;
  std::unique_ptr<Rule> rule_;
};

}  // namespace tune
