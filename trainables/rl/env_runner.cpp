#include "trainables/rl/env_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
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

template <class Number>
bool is_finite(std::span<const Number> numbers) {
  return std::ranges::all_of(numbers, [](Number each) { return std::isfinite(each); });
}

// What a checkpoint holds besides the TorchState.
constexpr const char* notes_file = "runner.json";

}  // namespace

EnvRunner::EnvRunner(const EnvironmentSpec& spec, std::int64_t copies, std::uint64_t seed,
                     std::optional<ObservationFilter> filter)
    : identity_(spec.identity),
      filter_(std::move(filter)),
      generator_(seed),
      slots_(static_cast<std::size_t>(copies)) {
  for (Slot& slot : slots_) {
    slot.environment = spec.make();
    reset(slot);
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
    for (const Slot& slot : slots) {
      std::vector<float> observation = observe(slot);
      if (filter_ && !is_evaluating_ && is_finite<float>(observation)) filter_->learn(observation);
      append_filtered(std::move(observation), seen);
    }
    const torch::Tensor observations = as_matrix(seen, std::ssize(slots));
    const Actions chosen = policy(observations);
    const torch::Tensor learnt = chosen.learnt.to(torch::kCPU, torch::kFloat).contiguous();
    const torch::Tensor applied = chosen.applied.to(torch::kCPU, torch::kDouble).contiguous();

    for (std::int64_t i = 0; Slot& slot : slots) {
      std::ranges::copy(row_of<float>(observations, i), std::back_inserter(rows));
      std::ranges::copy(row_of<float>(learnt, i), std::back_inserter(rows));
      const Step step =
          take_step(slot, row_of<float>(observations, i), row_of<double>(applied, i), rows);
      if (slot.episode.steps == 0) slot.episode.began = timesteps_ + done + i;
      ++i;
      const bool has_ended = step.terminated || step.truncated;
      rows.insert(rows.end(), {static_cast<float>(step.reward), step.terminated ? 0.F : 1.F,
                               has_ended ? 0.F : 1.F});
      slot.episode.reward += step.reward;
      ++slot.episode.steps;
      if (!has_ended) continue;
      scores_.add(std::exchange(slot.episode, {}));
      reset(slot);
    }
  }
  timesteps_ += count;
  return {as_matrix(rows, count), observation_size_};
}

// Taking the first episodes to end, whichever copies they are of, would favour short ones.
Metrics EnvRunner::evaluate(const Policy& policy) && {
  is_evaluating_ = true;
  while (!slots_.empty()) {
    const torch::Tensor goes_on = collect(copies(), policy).goes_on();
    std::vector<Slot> unfinished;
    for (std::int64_t i = 0; Slot& slot : slots_) {
      if (goes_on.accessor<float, 1>()[i++] != 0) unfinished.push_back(std::move(slot));
    }
    slots_ = std::move(unfinished);
  }
  return summarise(0);
}

Metrics EnvRunner::summarise(std::size_t least) {
  std::vector<Episode> running;
  for (const Slot& slot : slots_) {
    if (slot.episode.steps > 0) running.push_back(slot.episode);
  }
  return scores_.summarise(running, least);
}

void EnvRunner::save(const std::filesystem::path& dir) {
  Json slots;
  for (const Slot& slot : slots_)
    slots.push_back({{"environment", slot.environment->save()}, {"episode", slot.episode}});
  std::deque<Episode> episodes = scores_.counted();
  TorchState(generator_)
      .add("copies", slots)
      .add("timesteps", timesteps_)
      .add("episodes", episodes)
      .save(dir);
  write_file(dir / notes_file,
             to_text({{"environment", identity_},
                      {"has_means", scores_.has_means()},
                      {"waiting_episodes", scores_.waiting()},
                      {"observation_filter", filter_ ? Json(*filter_) : Json()}}));
}

void EnvRunner::load(const std::filesystem::path& dir, bool is_foreign) {
  const Json notes =
      exists(dir / notes_file) ? parse_json(read_file(dir / notes_file)) : Json::object();
  const Json filter = notes.value("observation_filter", Json());
  if (filter_.has_value() == filter.is_null()) {
    throw Error(
        fmt::format(R"(parameter "observation_filter" must be "{}", as it was for the checkpoint.)",
                    filter_ ? "NoFilter" : "MeanStdFilter"));
  }
  if (filter_) filter.get_to(*filter_);

  Json slots;
  std::deque<Episode> episodes;
  TorchState(generator_)
      .add("copies", slots)
      .add("timesteps", timesteps_)
      .add("episodes", episodes)
      .load(dir);
  if (notes.value("environment", is_foreign ? Json() : identity_) != identity_) return;
  const bool has_means = notes.value("has_means", !episodes.empty());
  scores_.restore(std::move(episodes), notes.value("waiting_episodes", Json::array()), has_means);
  for (std::size_t i = 0; i < std::min(slots.size(), slots_.size()); ++i) {
    slots_[i].environment->load(slots[i].at("environment"));
    slots[i].at("episode").get_to(slots_[i].episode);
  }
}

std::vector<float> EnvRunner::observe(const Slot& slot) const {
  std::vector<float> observation = slot.environment->observe();
  if (std::ssize(observation) != observation_size_) {
    throw Error(fmt::format("the environment observes {} numbers, but at first {}.",
                            observation.size(), observation_size_));
  }
  return observation;
}

void EnvRunner::append_filtered(std::vector<float> observation, std::vector<float>& to) const {
  if (filter_) filter_->apply(observation);
  to.insert(to.end(), observation.begin(), observation.end());
}

void EnvRunner::reset(Slot& slot) {
  slot.environment->reset(generator_);
  if (!is_finite<float>(slot.environment->observe())) reject_non_finite("an observation", "reset");
}

// Appends the next observation to `rows`.
Step EnvRunner::take_step(Slot& slot, std::span<const float> seen, std::span<const double> action,
                          std::vector<float>& rows) {
  const Step step = slot.environment->step(action, generator_);
  std::vector<float> next = observe(slot);
  // A diverged agent's NaN is its own, and only makes its score NaN.
  if (is_finite(seen) && is_finite(action)) {
    if (!std::isfinite(step.reward)) reject_non_finite("a reward", "step");
    if (!is_finite<float>(next)) reject_non_finite("an observation", "step");
  }
  append_filtered(std::move(next), rows);
  return step;
}

void EnvRunner::reject_non_finite(std::string_view what, std::string_view when) const {
  throw Error(fmt::format("the environment {} gave {} that is NaN or infinite, after {}().",
                          to_text(identity_.at("env")), what, when));
}

}  // namespace tune::rl
