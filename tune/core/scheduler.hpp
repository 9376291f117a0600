#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tune/core/compute.hpp"
#include "tune/core/observer.hpp"
#include "tune/core/space.hpp"

namespace tune {

struct Continue {};
/// Go on, after a checkpoint of this result.
struct Save {};
/// Give up the worker. A trial that is about to exploit another needs no checkpoint.
struct Pause {
  bool saves = true;
};
struct Stop {};
/// What a running trial does after a result, from the mildest to the most drastic.
using Decision = std::variant<Continue, Save, Pause, Stop>;

/// Lets held trials go on.
struct Wake {
  std::vector<TrialId> trials;
};
/// Gives a held trial another's state and a new config. It stays held until it is woken.
struct Exploit {
  TrialId trial;
  CheckpointName source;
  Config config;
};
/// What a scheduler does about the trials that it holds.
using Action = std::variant<Wake, Exploit, Compute>;

/// A parameter that a scheduler changes while trials run.
struct Mutation {
  std::string path;
  /// A domain or a choice. Where param_space lacks the parameter, first values come from here.
  Space values;
};

/// Decides how long trials run, and in what order. Build its state in the Observer hooks: a resume
/// replays those, but no decision. This base class is FIFO, and lets every trial run to its end.
class Scheduler : public Observer {
 public:
  /// A trial has got there once `time_attr` is at least `t`.
  struct Limit {
    std::string time_attr;
    double t = 0;
  };

  struct Traits {
    /// The metrics that it reads besides the objective. The run fails if one is never reported.
    std::vector<std::string> metrics;
    /// If so, a trainable that saves nothing is refused at its first result.
    bool needs_checkpoints = false;
    /// True if it prunes most trials early.
    bool stops_early = false;
    std::vector<Mutation> mutations;
    /// Warnings about its options, to show before the run.
    std::vector<std::string> warnings;
    /// The controller ends trials there, and does not ask `decide`. Unlike those that `Stop`
    /// prunes, they count as complete, and their functions may end by themselves.
    std::optional<Limit> max_t;
    /// When a trial can first exploit another. tune warns if none gets beyond that.
    std::optional<Limit> first_exploit;
    /// True if it pauses trials that can be saved, and has a `decide_unsaved` for the others.
    bool prefers_checkpoints = false;
    /// True if it plans for the run's budget. `search` is then "auto" by default, and with a time
    /// budget `num_samples` has no limit by default.
    bool plans_budget = false;
    /// True if it ranks by `Objective::rate`, or not at all. If not, a config with several
    /// objectives or with constraints is refused.
    bool takes_tradeoffs = false;
  };

  /// How many trials this run has in all and at a time, and what ends it. These may differ on a
  /// resume.
  struct Scale {
    std::int64_t trials = 0;
    std::int64_t slots = 0;
    std::int64_t iteration_budget = countless;
    double time_budget_s = HUGE_VAL;
    /// The iteration at which `max_t` or `stop` ends every trial, if they name one.
    std::optional<std::int64_t> last_iteration;
  };

  [[nodiscard]] virtual Traits traits() const { return {}; }

  /// Called before any of the calls below, and again whenever the run loses a machine.
  virtual void prepare(Scale /*scale*/) {}

  /// What `trial` does after its latest result, which has already been observed. If that
  /// `lacks_checkpoint`, a Save or a Pause takes effect at the next result that has one, unless the
  /// trial is interrupted first.
  virtual Decision decide(const TrialState& /*trial*/, const ExperimentState& /*state*/) {
    return Continue{};
  }

  /// In place of `decide`, for a trial that cannot be saved and so cannot be paused.
  virtual Decision decide_unsaved(const TrialState& trial, const ExperimentState& state) {
    return decide(trial, state);
  }

  /// Asked before a trial is created while others run. If false, the free slot stays empty until
  /// the next event.
  [[nodiscard]] virtual bool admits_new_trial(const ExperimentState& /*state*/) const {
    return true;
  }

  /// When it will next decide about a running trial, if it knows. A script saves and exits there.
  [[nodiscard]] virtual std::optional<Limit> next_decision(const TrialState& /*trial*/) const {
    return std::nullopt;
  }

  /// Called for a trial that could run but does not: it was paused, is to be retried, or is found
  /// by a resume. Return true to keep it out of the queue until `act` wakes it.
  virtual bool hold(const TrialState& /*trial*/, const ExperimentState& /*state*/) { return false; }

  /// Called after each event while it holds trials, until it returns nothing. `is_settled` means
  /// that no trial is running or can be created. If it then returns nothing, the trials that it
  /// holds end as `passed_over`.
  virtual std::optional<Action> act(const ExperimentState& /*state*/, bool /*is_settled*/) {
    return std::nullopt;
  }

  /// The checkpoints that it may yet exploit, which are therefore kept.
  [[nodiscard]] virtual std::vector<CheckpointName> pinned(const ExperimentState& /*state*/) const {
    return {};
  }
};

}  // namespace tune
