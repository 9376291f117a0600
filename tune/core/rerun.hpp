#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tune/core/lineage.hpp"

namespace tune {

/// How a trial trains another experiment's result again, for `replay`, `retrain` or `confirm`. At
/// the end of each stretch but the last, it exploits its own checkpoint with the next config.
///
/// The trial counts its results from 1, with no gaps. Its worker is told the original's iterations,
/// which jump where a PBT donor was ahead of its clone or behind it.
struct Rerun {
  /// A Stretch that owns its config.
  struct Part {
    TrialId trial;
    Config config;
    std::int64_t from = 0;
    std::int64_t to = 0;
    /// The "epoch" of its last result, if all its results had that and the metric.
    std::optional<double> epoch;

    /// Whether a trial has got to that epoch. Nothing unless the trial has to be measured so: it
    /// has no validation, and so may report at other times than the original, as Lightning then
    /// does.
    [[nodiscard]] std::optional<bool> is_over_by_epoch(const Progress& progress) const;
  };

  /// The part that a trial is in.
  struct Place {
    const Part* part = nullptr;
    /// The worker's iteration, less the trial's.
    std::int64_t offset = 0;
    /// The trial's iteration at which the next part begins; nothing in the last.
    std::optional<std::int64_t> next_at;
  };

  /// Never empty.
  std::vector<Part> schedule;
  /// The trial ends after so many results. If that is not set, the config's `stop` applies.
  std::optional<std::int64_t> limit;
  /// Whether the original was scored only at its own end, as by what its function returned. The
  /// trial may then finish at `limit`.
  bool is_to_end = false;
  /// The {until} of a script that does not save. Its LR schedule may depend on that.
  std::optional<std::int64_t> script_end;
  /// Which of the fresh seeds it has, from 0; and the id that its worker is told. Without them it
  /// has the seeds and the ids of the original's ancestors.
  std::optional<std::int64_t> seed;
  std::optional<TrialId> id;

  /// Throws an Error for anything that `json` could not have given.
  static Rerun from_json(Json json);
  [[nodiscard]] Json json() const;

  /// Whether it is of `retrain` or `replay`, and so is there for its final state.
  [[nodiscard]] bool is_retraining() const { return !seed; }
  /// The trial whose result this was.
  [[nodiscard]] TrialId original() const { return schedule.back().trial; }
  /// The iterations of all the parts.
  [[nodiscard]] std::int64_t length() const;
  [[nodiscard]] std::vector<Stretch> stretches() const;
  /// For a trial whose latest exploit is `inherited`, which may be null.
  [[nodiscard]] Place place_under(const Inheritance* inherited) const;
  /// The id from which the seeds of `part` follow.
  [[nodiscard]] TrialId seed_id(const Part& part) const;
};

/// The summary that a trial with a `rerun` is judged by, or null if that is its last result. A
/// trial that was to train for a set length, and has, is not judged by an earlier and luckier
/// score.
const Result* summary_of_rerun(const TrialState& trial, const ExperimentState& state);

/// A replay is a retraining too. That need not report the metric.
enum class Purpose : std::uint8_t { search, retrain, confirm };

/// What the trials are for. Before the first trial, that is a search.
Purpose purpose_of(const ExperimentState& state);

/// Of the warning that a retrained trial which saves nothing was stopped past its end.
inline constexpr const char* overrun_topic = "retraining_overran";

/// The schedule that gave `moment`, with no `limit`.
Rerun rerun_of(const Moment& moment, const ExperimentState& state);

}  // namespace tune
