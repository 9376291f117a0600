#include "trainables/rl/env_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tune/torch.hpp"

namespace tune::rl {
namespace {

void check(const ActionSpace& actions) {
  if (const auto* box = std::get_if<Box>(&actions)) {
    const auto is_range = [](double low, double high) {
      return low < high && std::isfinite(high - low);
    };
    if (!box->low.empty() && std::ranges::equal(box->low, box->high, is_range)) return;
    throw Error("the environment's Box needs a finite low bound below each high one.");
  }
  if (std::get<Discrete>(actions).count < 1) throw Error("the environment has no action.");
}

torch::Tensor as_matrix(std::vector<float>& values, std::int64_t rows) {
  return torch::from_blob(values.data(), {rows, std::ssize(values) / rows}).clone();
}

template <class Number>
std::span<const Number> row_of(const torch::Tensor& matrix, std::int64_t row) {
  return {matrix.const_data_ptr<Number>() + (row * matrix.size(1)),
          static_cast<std::size_t>(matrix.size(1))};
}

}  // namespace

EnvRunner::EnvRunner(const std::function<std::unique_ptr<Environment>()>& make, std::int64_t copies,
                     std::uint64_t seed)
    : generator_(seed), slots_(static_cast<std::size_t>(copies)) {
  for (Slot& slot : slots_) {
    slot.environment = make();
    slot.environment->reset(generator_);
  }
  actions_ = slots_.front().environment->actions();
  observation_size_ = std::ssize(slots_.front().environment->observe());
  check(actions_);
}

Transitions EnvRunner::collect(std::int64_t count, const Policy& policy) {
  const torch::NoGradGuard no_grad;
  std::vector<float> rows;
  for (std::int64_t done = 0; done < count; done += copies()) {
    const auto slots =
        std::span(slots_).first(static_cast<std::size_t>(std::min(copies(), count - done)));
    std::vector<float> seen;
    for (const Slot& slot : slots) append_observation(slot, seen);
    const torch::Tensor observations = as_matrix(seen, std::ssize(slots));
    const Actions chosen = policy(observations);
    const torch::Tensor learnt = chosen.learnt.to(torch::kCPU, torch::kFloat).contiguous();
    const torch::Tensor applied = chosen.applied.to(torch::kCPU, torch::kDouble).contiguous();

    for (std::int64_t i = 0; Slot& slot : slots) {
      std::ranges::copy(row_of<float>(observations, i), std::back_inserter(rows));
      std::ranges::copy(row_of<float>(learnt, i), std::back_inserter(rows));
      const Step step = slot.environment->step(row_of<double>(applied, i++), generator_);
      const bool has_ended = step.terminated || step.truncated;
      append_observation(slot, rows);
      rows.insert(rows.end(), {static_cast<float>(step.reward), step.terminated ? 0.F : 1.F,
                               has_ended ? 0.F : 1.F});
      slot.episode.reward += step.reward;
      ++slot.episode.steps;
      if (!has_ended) continue;
      episodes_.push_back(std::exchange(slot.episode, {}));
      ++new_episodes_;
      slot.environment->reset(generator_);
    }
  }
  timesteps_ += count;
  return {as_matrix(rows, count), observation_size_};
}

// Taking the first episodes to end, whichever copies they are of, would favour short ones.
Metrics EnvRunner::evaluate(const Policy& policy) && {
  while (!slots_.empty()) {
    const torch::Tensor goes_on = collect(copies(), policy).goes_on();
    std::vector<Slot> unfinished;
    for (std::int64_t i = 0; Slot& slot : slots_) {
      if (goes_on.accessor<float, 1>()[i++] != 0) unfinished.push_back(std::move(slot));
    }
    slots_ = std::move(unfinished);
  }
  return means_of(episodes_);
}

Metrics EnvRunner::summarise(std::size_t least) {
  const std::size_t kept = std::max(least, std::exchange(new_episodes_, 0));
  while (episodes_.size() > kept) episodes_.pop_front();
  return means_of(episodes_);
}

void EnvRunner::save(const std::filesystem::path& dir) {
  Json slots;
  for (const Slot& slot : slots_)
    slots.push_back({{"environment", slot.environment->save()}, {"episode", slot.episode}});
  TorchState(generator_)
      .add("copies", slots)
      .add("timesteps", timesteps_)
      .add("episodes", episodes_)
      .save(dir);
}

void EnvRunner::load(const std::filesystem::path& dir) {
  Json slots;
  TorchState(generator_)
      .add("copies", slots)
      .add("timesteps", timesteps_)
      .add("episodes", episodes_)
      .load(dir);
  for (std::size_t i = 0; i < std::min(slots.size(), slots_.size()); ++i) {
    slots_[i].environment->load(slots[i].at("environment"));
    slots[i].at("episode").get_to(slots_[i].episode);
  }
}

Metrics EnvRunner::means_of(const std::deque<Episode>& episodes) {
  Episode total;
  for (const Episode& episode : episodes) {
    total.reward += episode.reward;
    total.steps += episode.steps;
  }
  const auto mean = [&](double sum) {
    return episodes.empty() ? Json() : Json(sum / static_cast<double>(episodes.size()));
  };
  return {{"episode_return_mean", mean(total.reward)},
          {"episode_len_mean", mean(static_cast<double>(total.steps))}};
}

void EnvRunner::append_observation(const Slot& slot, std::vector<float>& to) const {
  const std::vector<float> observation = slot.environment->observe();
  if (std::ssize(observation) != observation_size_) {
    throw Error(fmt::format("the environment observes {} numbers, but at first {}.",
                            observation.size(), observation_size_));
  }
  to.insert(to.end(), observation.begin(), observation.end());
}

}  // namespace tune::rl
