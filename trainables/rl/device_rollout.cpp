#include <torch/torch.h>

#include <utility>

#include "trainables/rl/rollout.hpp"
#include "trainables/rl/tensor_rules.hpp"

namespace tune::rl {
namespace {

using torch::Tensor;
using Tensors = std::vector<Tensor>;

Tensor joined(const Tensors& rounds) {
  return rounds.size() == 1 ? rounds.front() : torch::cat(rounds, 2);
}

class DeviceRollout final : public Rollout {
 public:
  DeviceRollout(std::vector<LaneEnvironments> lanes, std::unique_ptr<TensorRules> rules,
                torch::Device device, std::int64_t total, LaneRandom& random)
      : lanes_(std::move(lanes)),
        rules_(std::move(rules)),
        sizes_(lanes_.front().runner->sizes()),
        copies_(lanes_.front().runner->copies()),
        states_(rules_->from_saved(send_to(device, saved_states()))) {
    // Nothing on the host knows when an episode ends, so every step has a start in reserve.
    const Tensor bounds = lane_column(rules_->start_bounds(), device);
    starts_ = rules_->from_saved(random.uniform({bounds.size(0), total + copies_}, -1, 1) * bounds)
                  .split(copies_, 2);
  }

  Tensor collect(std::int64_t count, const ActionRule& policy) override {
    Tensors before;
    Tensors actions;
    Tensors after;
    Tensors goes_on;
    for (std::int64_t done = 0; done < count; done += copies_) {
      before.push_back(states_);
      actions.push_back(policy(states_.narrow(1, 0, 1 + sizes_.observation)));
      after.push_back(rules_->advance(states_, actions.back()));
      goes_on.push_back(rules_->goes_on(after.back()));
      states_ = torch::where(goes_on.back(), after.back(), starts_.at(rounds_++));
    }
    if (const std::int64_t moved = count % copies_; moved > 0)
      states_.slice(2, moved).copy_(before.back().slice(2, moved));

    const Tensor states = joined(before);
    const Tensor next = joined(after);
    const Tensor columns =
        torch::cat({states.narrow(1, 1, sizes_.observation), joined(actions).to(torch::kFloat),
                    next.narrow(1, 1, sizes_.observation), rules_->rewards(states),
                    rules_->has_future(next), joined(goes_on).to(torch::kFloat)},
                   1)
            .narrow(2, 0, count);
    outcomes_.push_back(columns.slice(1, -Sizes::scalars));
    return columns.mT();
  }

  void finish() override {
    const Tensor saved = rules_->to_saved(states_).cpu();
    const Tensor all = joined(outcomes_).cpu();
    const auto outcomes = all.accessor<float, 3>();
    for (std::int64_t lane = 0; lane < std::ssize(lanes_); ++lane) {
      EnvRunner& runner = *lanes_[lane].runner;
      for (std::int64_t at = 0; const Tensor& collected : outcomes_) {
        for (std::int64_t step = 0; step < collected.size(2); ++step, ++at)
          runner.count_step(step % copies_, outcomes[lane][0][at], outcomes[lane][2][at] == 0);
      }
      const auto numbers = saved.accessor<float, 3>()[lane];
      for (std::int64_t copy = 0; copy < copies_; ++copy) {
        std::vector<double> state(numbers.size(0) - 1);
        for (std::int64_t i = 0; i < std::ssize(state); ++i) state[i] = numbers[i][copy];
        runner.copy(copy).load(
            {{"state", state}, {"steps", static_cast<int>(numbers[std::ssize(state)][copy])}});
      }
    }
  }

 private:
  [[nodiscard]] Tensor saved_states() const {
    std::vector<double> numbers;
    for (const LaneEnvironments& lane : lanes_) {
      for (std::int64_t copy = 0; copy < copies_; ++copy) {
        const Json saved = lane.runner->copy(copy).save();
        for (const Json& number : saved.at("state")) numbers.push_back(number.get<double>());
        numbers.push_back(saved.at("steps").get<double>());
      }
    }
    return torch::tensor(numbers, torch::kFloat).view({std::ssize(lanes_), copies_, -1}).mT();
  }

  std::vector<LaneEnvironments> lanes_;
  std::unique_ptr<TensorRules> rules_;
  Sizes sizes_;
  std::int64_t copies_;
  Tensor states_;
  Tensors starts_;
  std::size_t rounds_ = 0;
  // The three scalars of each collection.
  Tensors outcomes_;
};

}  // namespace

std::unique_ptr<Rollout> device_rollout(std::vector<LaneEnvironments> lanes, torch::Device device,
                                        std::int64_t total, LaneRandom& random) {
  EnvRunner& first = *lanes.front().runner;
  auto rules = tensor_rules_of(first.copy(0), device);
  if (!rules || first.filter()) return nullptr;
  return std::make_unique<DeviceRollout>(std::move(lanes), std::move(rules), device, total, random);
}

}  // namespace tune::rl
