#include "trainables/rl/env_runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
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
  check(actions_);
  const auto* box = std::get_if<Box>(&actions_);
  sizes_ = {.observation = std::ssize(slots_.front().environment->observe()),
            .action = box != nullptr ? std::ssize(box->low) : 1};
}

void EnvRunner::observe(std::int64_t index, std::span<float> observation) {
  const std::vector<float> raw = raw_observation(slots_[index]);
  if (filter_ && !is_filter_frozen_ && is_finite<float>(raw)) filter_->learn(raw);
  std::ranges::copy(raw, observation.begin());
  if (filter_) filter_->apply(observation);
}

void EnvRunner::step(std::int64_t index, std::span<float> row) {
  Slot& slot = slots_[index];
  if (filter_ && are_rows_raw_) std::ranges::copy(raw_observation(slot), row.begin());
  const std::span<const float> action = row.subspan(sizes_.observation, sizes_.action);
  applied_.assign(action.begin(), action.end());
  if (const auto* box = std::get_if<Box>(&actions_)) {
    for (std::size_t i = 0; i < applied_.size(); ++i) {
      applied_[i] =
          std::lerp(box->low[i], box->high[i], (std::clamp(applied_[i], -1.0, 1.0) + 1) / 2);
    }
  }
  const Step step = slot.environment->step(applied_, generator_);
  const std::vector<float> next = raw_observation(slot);
  // A diverged agent's NaN is its own, and only makes its score NaN.
  if (is_finite<float>(row.first(sizes_.observation)) && is_finite<double>(applied_)) {
    if (!std::isfinite(step.reward)) reject_non_finite("a reward", "step");
    if (!is_finite<float>(next)) reject_non_finite("an observation", "step");
  }
  const std::span<float> of_next = row.subspan(sizes_.observation + sizes_.action, next.size());
  std::ranges::copy(next, of_next.begin());
  if (filter_ && !are_rows_raw_) filter_->apply(of_next);
  const bool has_ended = step.terminated || step.truncated;
  std::ranges::copy(std::array{static_cast<float>(step.reward), step.terminated ? 0.F : 1.F,
                               has_ended ? 0.F : 1.F},
                    row.last(Sizes::scalars).begin());
  if (has_ended) slot.episode.metrics = episode_metrics(slot);
  count_step(index, step.reward, has_ended);
  if (has_ended) reset(slot);
}

void EnvRunner::count_step(std::int64_t index, double reward, bool has_ended) {
  Episode& episode = slots_[index].episode;
  if (episode.steps++ == 0) episode.began = timesteps_;
  ++timesteps_;
  episode.reward += reward;
  if (has_ended) scores_.add(std::exchange(episode, {}));
}

void EnvRunner::drop_fresh_copies() {
  std::erase_if(slots_, [](const Slot& slot) { return slot.episode.steps == 0; });
}

Metrics EnvRunner::summarise(std::size_t least) {
  std::vector<Episode> running;
  for (const Slot& slot : slots_) {
    if (slot.episode.steps > 0) running.push_back(slot.episode);
  }
  return scores_.summarise(running, least);
}

void EnvRunner::save(const std::filesystem::path& dir, const std::string& activation) {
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
                      {"activation", activation},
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

std::vector<float> EnvRunner::raw_observation(const Slot& slot) const {
  std::vector<float> observation = slot.environment->observe();
  if (std::ssize(observation) != sizes_.observation) {
    throw Error(fmt::format("the environment observes {} numbers, but at first {}.",
                            observation.size(), sizes_.observation));
  }
  return observation;
}

Json EnvRunner::episode_metrics(const Slot& slot) const {
  const Metrics given = slot.environment->episode_metrics();
  Json numbers;
  for (const auto& [name, value] : leaves(given.json())) {
    if (value->is_null()) continue;
    const auto number =
        value->is_boolean() ? std::optional<double>(value->get<bool>()) : as_number(*value);
    const bool is_ours = name == "episode_return_mean" || name == "episode_len_mean";
    if (!number || is_ours) {
      throw Error(fmt::format("the environment {} gave the metric {}, {}.",
                              to_text(identity_.at("env")), to_text(name),
                              is_ours ? "which tune reports itself" : "which is no number"));
    }
    numbers[name] = from_number(*number);
  }
  return numbers;
}

void EnvRunner::filter_row(std::span<float> row) const {
  if (!filter_) return;
  filter_->apply(row.first(sizes_.observation));
  filter_->apply(row.subspan(sizes_.observation + sizes_.action, sizes_.observation));
}

void EnvRunner::reset(Slot& slot) {
  slot.environment->reset(generator_);
  if (!is_finite<float>(slot.environment->observe())) reject_non_finite("an observation", "reset");
}

void EnvRunner::reject_non_finite(std::string_view what, std::string_view when) const {
  throw Error(fmt::format("the environment {} gave {} that is NaN or infinite, after {}().",
                          to_text(identity_.at("env")), what, when));
}

}  // namespace tune::rl
