#include "trainables/rl/critics.hpp"

#include <torch/torch.h>

#include "trainables/torch/lane_tensors.hpp"

namespace tune::rl {

using torch::Tensor;

Critics::Critics(int count, const MlpShape& shape) {
  for (int i = 0; i < count; ++i) register_module(std::to_string(i), std::make_shared<Mlp>(shape));
}

StackedCritics::StackedCritics(const std::vector<Lane>& lanes, const MlpShape& shape,
                               std::int64_t count, Sizes sizes, std::int64_t samples)
    : count_(count),
      sizes_(sizes),
      optimizer_(each_of(lanes, &Lane::optimizer), shape.layout(count)),
      target_values_(stack_modules(
          each_of(lanes, [](const Lane& lane) -> torch::nn::Module* { return lane.target; }),
          shape.layout(count))),
      networks_(shape, optimizer_.values().view({-1, shape.size()}),
                optimizer_.gradient().view({-1, shape.size()})),
      targets_(shape, target_values_.view({-1, shape.size()})),
      inputs_(
          target_values_.new_ones({std::ssize(lanes), count, 1 + shape.sizes.front(), 2, samples})),
      is_lowest_(target_values_.new_ones({std::ssize(lanes), count, 1, samples})) {}

void StackedCritics::take(const Transitions& batch) {
  inputs_.narrow(2, 1, sizes_.observation).copy_(batch.both_observations().unsqueeze(1));
  actions_.copy_(batch.actions().unsqueeze(1));
}

Tensor StackedCritics::next_values(const Tensor& actions) {
  next_actions_.copy_(actions.unsqueeze(1));
  return lowest(targets_.forward(next_));
}

Tensor StackedCritics::learn(const Tensor& targets) {
  Tensor errors = by_lane(networks_.forward(now_)) - targets.unsqueeze(1);
  networks_.backward(errors.flatten(0, 1), 2.0 / static_cast<double>(targets.size(2)));
  optimizer_.step();
  return errors.squeeze(2);
}

StackedCritics::Appraisal StackedCritics::appraise(const Tensor& actions) {
  actions_.copy_(actions.unsqueeze(1));
  const Tensor& all = networks_.forward(now_);
  const Tensor values = lowest(all);
  if (count_ > 1) torch::eq_out(is_lowest_, by_lane(all), values.unsqueeze(1));
  const Tensor slopes = networks_.input_gradient(is_lowest_.flatten(0, 1), sizes_.action);
  return {.values = values, .slopes = count_ > 1 ? by_lane(slopes).sum(1) : slopes};
}

Tensor StackedCritics::lowest(const Tensor& flat) const {
  return count_ > 1 ? by_lane(flat).amin(1) : flat;
}

}  // namespace tune::rl
