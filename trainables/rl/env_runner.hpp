#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "trainables/rl/episode_scores.hpp"
#include "trainables/rl/observation_filter.hpp"
#include "trainables/rl/transitions.hpp"
#include "tune/rl.hpp"

namespace tune::rl {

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
  [[nodiscard]] Sizes sizes() const { return sizes_; }
  [[nodiscard]] std::int64_t copies() const { return std::ssize(slots_); }
  [[nodiscard]] std::int64_t timesteps() const { return timesteps_; }

  [[nodiscard]] const std::optional<ObservationFilter>& filter() const { return filter_; }

  [[nodiscard]] Environment& copy(std::int64_t index) { return *slots_.at(index).environment; }

  /// Writes what a copy observes, filtered.
  void observe(std::int64_t index, std::span<float> observation);
  /// Steps a copy. `row` is a transition that has its observation and action, and gets the rest. A
  /// Box's action is from -1 to 1.
  void step(std::int64_t index, std::span<float> row);
  /// Keeps the score of a step that was taken elsewhere.
  void count_step(std::int64_t index, double reward, bool has_ended);

  /// From now on, `step` leaves raw observations in its row. A replay buffer needs those: filtered
  /// ones would keep the statistics of their time, which at first are far off.
  void keep_rows_raw() { are_rows_raw_ = true; }
  /// Applies the filter as it is now, if there is one, to both observations of a raw row.
  void filter_row(std::span<float> row) const;

  /// From now on the filter learns nothing.
  void freeze_filter() { is_filter_frozen_ = true; }
  /// Drops the copies that are at the start of an episode.
  void drop_fresh_copies();

  /// As in EpisodeScores.
  Metrics summarise(std::size_t least);

  /// The agent's `activation` goes with the filter: a Policy needs both besides the tensors.
  void save(const std::filesystem::path& dir, const std::string& activation);
  /// The saved runner may have had more copies, or fewer. From one of another environment, only the
  /// count of steps and the filter are taken. So it is too if `is_foreign` and that is not known.
  void load(const std::filesystem::path& dir, bool is_foreign);

 private:
  struct Slot {
    std::unique_ptr<Environment> environment;
    Episode episode;
  };

  [[nodiscard]] std::vector<float> raw_observation(const Slot& slot) const;
  [[nodiscard]] Json episode_metrics(const Slot& slot) const;
  void reset(Slot& slot);
  [[noreturn]] void reject_non_finite(std::string_view what, std::string_view when) const;

  Json identity_;
  std::optional<ObservationFilter> filter_;
  bool is_filter_frozen_ = false;
  bool are_rows_raw_ = false;
  Generator generator_;
  std::vector<Slot> slots_;
  ActionSpace actions_;
  Sizes sizes_;
  // The action in hand, in the environment's units.
  std::vector<double> applied_;
  std::int64_t timesteps_ = 0;
  EpisodeScores scores_;
};

}  // namespace tune::rl
