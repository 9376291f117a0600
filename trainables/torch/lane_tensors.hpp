#pragma once

#include <torch/types.h>

#include <functional>
#include <ranges>
#include <vector>

#include "tune/stacked_optimizer.hpp"

namespace tune {

/// `get(lane)` for each.
template <std::ranges::range Lanes, class Get>
auto each_of(const Lanes& lanes, const Get& get) {
  std::vector<std::remove_cvref_t<std::invoke_result_t<Get, std::ranges::range_value_t<Lanes>>>>
      all;
  all.reserve(std::ranges::size(lanes));
  for (const auto& lane : lanes) all.push_back(std::invoke(get, lane));
  return all;
}

/// A number for each lane, as floats of the shape [lanes, 1].
torch::Tensor lane_column(const std::vector<double>& values, torch::Device device);

/// An empty tensor on the host that `send_to` can copy to `device` as it is.
torch::Tensor staging_for(torch::Device device, torch::IntArrayRef shape,
                          torch::ScalarType type = torch::kFloat);

/// Random numbers for a stack. Each lane's come from its own generator on the host, so they depend
/// neither on its neighbours nor on the device. Results have the lanes as their first dimension.
class LaneRandom {
 public:
  LaneRandom(std::vector<torch::Generator> generators, torch::Device device)
      : generators_(std::move(generators)), device_(device) {}

  torch::Tensor normal(torch::IntArrayRef shape);
  torch::Tensor uniform(torch::IntArrayRef shape, double low, double high);
  torch::Tensor permutation(std::int64_t count);

 private:
  using Fill = std::function<void(torch::Tensor& row, const torch::Generator& generator)>;
  torch::Tensor draw(torch::IntArrayRef shape, torch::ScalarType type, const Fill& fill);

  std::vector<torch::Generator> generators_;
  torch::Device device_;
};

}  // namespace tune
