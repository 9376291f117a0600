#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "tune/commands/solo/scratch_folder.hpp"
#include "tune/commands/solo/solo_runner.hpp"
#include "tune/commands/verify/baseline.hpp"

namespace tune {

/// The short runs that all of `verify`'s checks are made of. They train the search's first config,
/// and are compared with a baseline of it.
class TestRuns {
 public:
  /// How many runs measure the spread of a trainable that is not deterministic.
  static constexpr std::size_t noisy_runs = 5;

  TestRuns(const Experiment& experiment, const Capacity& capacity, std::int64_t steps);

  /// Call it first. Returns the first run. Unless that has no result, further ones then save the
  /// checkpoint and make the baseline.
  const Trace& train_baseline();

  [[nodiscard]] const Experiment& experiment() const { return *experiment_; }
  /// The search's first config, and its second if it has one.
  [[nodiscard]] const std::vector<Config>& configs() const { return configs_; }
  [[nodiscard]] const Config& config() const { return configs_.front(); }
  /// The search's second config, with each mutated value changed too.
  [[nodiscard]] Config another_config() const;
  [[nodiscard]] const Trace& first() const { return first_; }
  [[nodiscard]] const Baseline& baseline() const { return baseline_.value(); }
  /// The results of each run: those asked for, or fewer if the trainable `has_ended` before.
  [[nodiscard]] std::int64_t steps() const { return steps_; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  /// Whether any of those results has a number for the metric.
  [[nodiscard]] bool has_scores() const;
  /// The checkpoint that checks start from, and its iteration, which is 0 if there is none.
  [[nodiscard]] std::filesystem::path checkpoint() const { return scratch_.path() / "checkpoint"; }
  [[nodiscard]] std::int64_t saved_at() const { return saved_at_; }

  Segment fresh(const Config& config, TrialId trial = {});
  Segment resumed();
  Segment clone(const Config& config);
  std::filesystem::path new_folder();

  [[nodiscard]] SoloRunner& worker() { return worker_; }
  /// In a new process.
  Trace run_alone(const Segment& segment);
  /// If the two `runs` agree exactly, the trainable is deterministic. Otherwise more runs of `make`
  /// measure its spread.
  Baseline repeated(std::vector<Curve> runs, const std::function<Segment()>& make);

 private:
  const Experiment* experiment_;
  std::vector<Config> configs_;
  std::int64_t steps_;
  ScratchFolder scratch_{"tune-verify"};
  SoloRunner worker_;
  int folders_ = 0;
  Trace first_;
  bool has_ended_ = false;
  std::int64_t saved_at_ = 0;
  std::filesystem::path saved_dir_;
  std::optional<Baseline> baseline_;
};

/// What the worker has noted in a checkpoint beside its generators, or null.
Json checkpoint_note(const std::filesystem::path& checkpoint, std::string_view path);

}  // namespace tune
