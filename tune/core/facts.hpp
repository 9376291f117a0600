#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tune/core/config.hpp"
#include "tune/core/ids.hpp"
#include "tune/core/result.hpp"

// What can happen in an experiment. The journal is a list of these, and all state follows from it.

namespace tune {

/// What an earlier experiment found, for the searcher to learn from. It comes before any trial, and
/// replaces one of the same `source`.
struct ExperimentRecalled {
  std::string source;
  /// Best first.
  std::vector<Config> configs;
  /// How much worse each config's score is than the first one's. Configs beyond the end of this
  /// list had no finite score.
  std::vector<double> shortfalls;
};

struct TrialCreated {
  TrialId trial;
  Config config;
  /// For a trial of `replay`, `retrain` or `confirm`: the schedule that it trains again.
  std::optional<Json> rerun;
};

/// An attempt begins from the trial's restore point. Its results after that point still count,
/// each until its iteration is reported again.
struct TrialStarted {
  TrialId trial;
  std::int64_t attempt = 0;
  std::optional<CheckpointId> checkpoint;
  /// The trial that owns that checkpoint, if this one got it by an exploit.
  std::optional<TrialId> donor;
  /// The worker's process id and CUDA_VISIBLE_DEVICES.
  std::int64_t pid = 0;
  std::string gpus;
  /// In a cluster, the machine of each of its workers, with commas between.
  std::optional<std::string> nodes;
};

struct ResultReported {
  TrialId trial;
  Result result;
};

/// The trial's state at its latest result is safe on disk.
struct CheckpointCommitted {
  TrialId trial;
  CheckpointId checkpoint;
  /// True for the state in which a function returned its summary. Nothing starts from that, since
  /// the code after a loop may have loaded earlier weights.
  bool is_after_loop = false;
};

struct CheckpointDropped {
  TrialId trial;
  CheckpointId checkpoint;
};

/// The scheduler has paused the trial, or the run ended before it did.
struct TrialPaused {
  TrialId trial;
};

/// The donor's checkpoint and a new config become the trial's restore point.
struct TrialExploited {
  TrialId trial;
  TrialId donor;
  CheckpointId checkpoint;
  Config config;
};

/// The scheduler lets these trials go on. It is one fact, so that a kill cannot release only part
/// of a synchronous PBT round.
struct TrialsWoken {
  std::vector<TrialId> trials;
};

/// The trial's latest result has reached `max_t` or a `stop` condition, and its function or script
/// may now end by itself. Resumed from that result's checkpoint, it gets that chance again.
struct LimitReached {
  TrialId trial;
};

/// A trial is `passed_over` if the scheduler still held it when nothing else was left to run. An
/// extended experiment may yet wake it.
enum class EndReason : std::uint8_t {
  finished,
  stop_condition,
  scheduler,
  time_budget,
  passed_over,
  max_t,
  iteration_budget,
  /// The driver's stopper has ended this trial, or the whole run.
  stopper
};

/// The end of a budget says nothing about a trial, which goes on if the budget is raised.
constexpr bool is_provisional(EndReason reason) {
  return reason == EndReason::time_budget || reason == EndReason::iteration_budget;
}

/// As the journal and `status --json` spell them.
inline constexpr std::array end_reason_names{"finished",         "stop_condition", "scheduler",
                                             "time_budget",      "passed_over",    "max_t",
                                             "iteration_budget", "stopper"};

/// It may come again for one trial: when a later run extends or retries it, or to add an error.
struct TrialEnded {
  TrialId trial;
  EndReason reason = EndReason::finished;
  /// The metrics that its function returned after its last result.
  std::optional<Json> summary;
  /// What went wrong after it had reached a limit. That does not fail the trial.
  std::optional<std::string> error;
};

/// What follows a failure. Only `retry` and `give_up` count to `max_failures`. The others retry
/// with a larger share of a GPU, on a new worker, or beside fewer trials.
enum class RetryDecision : std::uint8_t { retry, retry_larger, give_up, retry_fresh, retry_split };

struct AttemptFailed {
  TrialId trial;
  std::string error;
  RetryDecision decision = RetryDecision::give_up;
  /// For `retry_split`: how many trials failed together.
  std::optional<std::int64_t> lanes;
};

/// A trial that had ended or failed is to run again.
struct TrialReopened {
  TrialId trial;
};

/// The user has been warned of something that may spoil the results.
struct WarningRaised {
  /// An experiment has one warning for each topic.
  std::string topic;
  /// The cause and the cure.
  std::string text;
};

/// How a script prints the metric, as the first line to show it did. 950 (ms) and 1.2 (s) cannot be
/// ranked together, so every later result has to agree.
struct NotationSeen {
  enum class Aspect : std::uint8_t { unit, comma };

  Aspect aspect = Aspect::unit;
  /// A unit such as "ms", which may be empty; or for a comma, "decimal" or "thousands".
  std::string value;
  std::string line;
};

/// A variant of all the facts. It is private to tune, since more will be added.
struct Fact;

}  // namespace tune
