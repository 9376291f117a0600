#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "trainables/rl/episode_scores.hpp"
#include "trainables/rl/observation_filter.hpp"
#include "trainables/rl/transitions.hpp"
#include "tune/rl.hpp"

namespace tune::rl {

/// A batch of actions, as the learner is to see them and as the environments take them.
struct Actions {
  torch::Tensor learnt;
  torch::Tensor applied;
};

/// From a batch of observations on the host.
using Policy = std::function<Actions(const torch::Tensor& observations)>;

/// An environment as a config names it.
struct EnvironmentSpec {
  std::function<std::unique_ptr<Environment>()> make;
  /// The parameters "env" and "env_config".
  Json identity;
};

/// Steps several copies of an environment side by side, and keeps the score.
class EnvRunner {
 public:
  EnvRunner(const EnvironmentSpec& spec, std::int64_t copies, std::uint64_t seed,
            std::optional<ObservationFilter> filter = {});

  [[nodiscard]] const ActionSpace& actions() const { return actions_; }
  [[nodiscard]] std::int64_t observation_size() const { return observation_size_; }
  [[nodiscard]] std::int64_t copies() const { return std::ssize(slots_); }
  [[nodiscard]] std::int64_t timesteps() const { return timesteps_; }

  [[nodiscard]] const std::optional<ObservationFilter>& filter() const { return filter_; }

  /// Exactly `count` steps, from each copy in turn.
  Transitions collect(std::int64_t count, const Policy& policy);

  /// Steps until each copy has ended one episode, and returns the means of those. The filter
  /// learns nothing from them.
  Metrics evaluate(const Policy& policy) &&;

  /// As in EpisodeScores.
  Metrics summarise(std::size_t least);

  /// The saved runner may have had more copies, or fewer. From one of another environment, only the
  /// count of steps and the filter are taken. So it is too if `is_foreign` and that is not known.
  void save(const std::filesystem::path& dir);
  void load(const std::filesystem::path& dir, bool is_foreign);

 private:
  struct Slot {
    std::unique_ptr<Environment> environment;
    Episode episode;
  };

  [[nodiscard]] std::vector<float> observe(const Slot& slot) const;
  void append_filtered(std::vector<float> observation, std::vector<float>& to) const;
  void reset(Slot& slot);
  Step take_step(Slot& slot, std::span<const float> seen, std::span<const double> action,
                 std::vector<float>& rows);
  [[noreturn]] void reject_non_finite(std::string_view what, std::string_view when) const;

  Json identity_;
  std::optional<ObservationFilter> filter_;
  bool is_evaluating_ = false;
  Generator generator_;
  std::vector<Slot> slots_;
  ActionSpace actions_;
  std::int64_t observation_size_ = 0;
  std::int64_t timesteps_ = 0;
  EpisodeScores scores_;
};

}  // namespace tune::rl
