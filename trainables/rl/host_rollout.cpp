#include <torch/torch.h>

#include <algorithm>
#include <utility>

#include "trainables/rl/rollout.hpp"

namespace tune::rl {
namespace {

using torch::Tensor;

std::span<float> row_of(const Tensor& rows, std::int64_t lane, std::int64_t index) {
  return {rows.data_ptr<float>() + (((lane * rows.size(1)) + index) * rows.size(2)),
          static_cast<std::size_t>(rows.size(2))};
}

class HostRollout final : public Rollout {
 public:
  HostRollout(std::vector<LaneEnvironments> lanes, torch::Device device)
      : lanes_(std::move(lanes)), device_(device) {}

  Tensor collect(std::int64_t count, const ActionRule& policy) override {
    const EnvRunner& first = *lanes_.front().runner;
    const Sizes sizes = first.sizes();
    Tensor rows = staging_for(device_, {std::ssize(lanes_), count, sizes.row()}).zero_();
    for (std::int64_t done = 0; done < count; done += first.copies()) {
      const std::int64_t copies = std::min(first.copies(), count - done);
      const Tensor inputs =
          staging_for(device_, {std::ssize(lanes_), copies, 1 + sizes.observation}).fill_(1);
      for_each_copy(copies, [&](EnvRunner& runner, std::int64_t lane, std::int64_t copy) {
        const std::span<float> observation = row_of(inputs, lane, copy).subspan(1);
        runner.observe(copy, observation);
        std::ranges::copy(observation, row_of(rows, lane, done + copy).begin());
      });
      const Tensor actions =
          policy(send_to(device_, inputs).mT()).mT().to(torch::kCPU, torch::kFloat).contiguous();
      for_each_copy(copies, [&](EnvRunner& runner, std::int64_t lane, std::int64_t copy) {
        const std::span<float> row = row_of(rows, lane, done + copy);
        std::ranges::copy(row_of(actions, lane, copy), row.begin() + sizes.observation);
        runner.step(copy, row);
      });
    }
    return rows;
  }

  void finish() override {}

 private:
  void for_each_copy(std::int64_t copies, const auto& work) {
    for (std::int64_t index = 0; index < std::ssize(lanes_); ++index) {
      const auto [lane, runner] = lanes_[index];
      try {
        for (std::int64_t copy = 0; copy < copies && !lane->has_failed(); ++copy)
          work(*runner, index, copy);
      } catch (const std::exception& error) {
        lane->fail(error.what());
      }
    }
  }

  std::vector<LaneEnvironments> lanes_;
  torch::Device device_;
};

}  // namespace

std::unique_ptr<Rollout> host_rollout(std::vector<LaneEnvironments> lanes, torch::Device device) {
  return std::make_unique<HostRollout>(std::move(lanes), device);
}

}  // namespace tune::rl
