#include "trainables/torch/lane_tensors.hpp"

#include <ATen/CPUGeneratorImpl.h>
#include <torch/torch.h>

#include <algorithm>

namespace tune {

using torch::Tensor;

torch::Generator step_generator(const Lane& lane) {
  return at::detail::createCPUGenerator(lane.step_seed());
}

Tensor send_to(torch::Device device, const Tensor& tensor) {
  if (device.is_cpu() || !tensor.is_cpu()) return tensor.to(device);
  // libtorch reuses pinned memory only once the copy from it is done.
  return tensor.contiguous().pin_memory().to(device, /*non_blocking=*/true);
}

Tensor stack_in_place(const std::vector<Tensor>& lanes) {
  std::vector<std::int64_t> shape = lanes.front().sizes().vec();
  shape.insert(shape.begin(), std::ssize(lanes));
  Tensor stack = torch::empty(shape, lanes.front().options());
  stack_in_place(lanes, stack);
  return stack;
}

void stack_in_place(const std::vector<Tensor>& lanes, const Tensor& stack) {
  const torch::NoGradGuard no_grad;
  stack.copy_(torch::stack(lanes));
  for (std::int64_t row = 0; const Tensor& lane : lanes) lane.set_data(stack[row++]);
}

Tensor lane_column(const std::vector<double>& values, torch::Device device) {
  const Tensor column = staging_for(device, {std::ssize(values), 1});
  std::ranges::transform(values, column.data_ptr<float>(),
                         [](double value) { return static_cast<float>(value); });
  return send_to(device, column);
}

Tensor staging_for(torch::Device device, torch::IntArrayRef shape, torch::ScalarType type) {
  return torch::empty(shape, torch::TensorOptions(type).pinned_memory(device.is_cuda()));
}

Tensor LaneRandom::normal(torch::IntArrayRef shape) {
  return draw(shape, torch::kFloat, [](Tensor& row, const auto& from) { row.normal_(0, 1, from); });
}

Tensor LaneRandom::uniform(torch::IntArrayRef shape, double low, double high) {
  return draw(shape, torch::kFloat,
              [&](Tensor& row, const auto& from) { row.uniform_(low, high, from); });
}

Tensor LaneRandom::permutation(std::int64_t count) {
  return draw({count}, torch::kLong,
              [&](Tensor& row, const auto& from) { torch::randperm_out(row, count, from); });
}

Tensor LaneRandom::draw(torch::IntArrayRef shape, torch::ScalarType type, const Fill& fill) {
  std::vector<std::int64_t> whole = shape.vec();
  whole.insert(whole.begin(), std::ssize(generators_));
  const Tensor drawn = staging_for(device_, whole, type);
  for (std::int64_t lane = 0; const torch::Generator& generator : generators_) {
    Tensor row = drawn.select(0, lane++);
    fill(row, generator);
  }
  return send_to(device_, drawn);
}

}  // namespace tune
