#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <variant>
#include <vector>

#include "schedulers/member.hpp"
#include "tune/config/registry.hpp"

namespace tune {

/// What PBT and PB2 share: at each perturbation point the worst members take the state of the best.
/// They differ in `explore`. docs/population.md has the rules.
class Population : public Scheduler {
 public:
  Population(Options& options, const Problem& problem, Traits traits);

  [[nodiscard]] Traits traits() const final { return traits_; }
  void prepare(Scale scale) final { scale_ = scale; }

  void on_trial_created(const TrialCreated& fact, const ExperimentState& state) final;
  void on_trial_started(const TrialStarted& fact, const ExperimentState& state) final;
  void on_result_reported(const ResultReported& fact, const ExperimentState& state) final;
  void on_trial_exploited(const TrialExploited& fact, const ExperimentState& state) final;
  void on_trials_woken(const TrialsWoken& fact, const ExperimentState& state) final;

  Decision decide(const TrialState& trial, const ExperimentState& state) final;
  [[nodiscard]] std::optional<Limit> next_decision(const TrialState& trial) const final;
  bool hold(const TrialState& trial, const ExperimentState& state) final;
  std::optional<Action> act(const ExperimentState& state, bool is_settled) final;
  [[nodiscard]] std::vector<CheckpointName> pinned(const ExperimentState& state) const final;

 protected:
  /// The donor as it was scored.
  struct Donor {
    CheckpointName source;
    Config config;
    Mark mark;
  };

  /// A clone's new config; or what computes it off the loop, and owns all that it needs.
  using Exploration = std::variant<Config, std::function<Config()>>;

  virtual Exploration explore(const Donor& donor, const ExperimentState& state, Random random) = 0;

  [[nodiscard]] const std::vector<Mutation>& mutations() const { return traits_.mutations; }
  [[nodiscard]] const PerturbationClock& clock() const { return clock_; }
  [[nodiscard]] const Member& member(TrialId trial) const;
  /// Whether the trial will train on under the config that it has now.
  [[nodiscard]] bool keeps_its_config(const TrialState& trial) const {
    return !trial.has_ended() && !trial.is_at_limit && !donor_of_.contains(trial.id);
  }

 private:
  struct Proposal {
    TrialId trial;
    std::shared_ptr<Config> config;
  };

  Member& edit(TrialId trial);
  [[nodiscard]] bool is_alone() const { return scale_.trials < 2; }
  [[nodiscard]] bool is_in_step() const { return is_synchronous_ || scale_.trials > scale_.slots; }
  [[nodiscard]] Random random_at(TrialId trial, const PerturbationPoint& point) const;
  void choose_donors(const std::set<TrialId>& arrivals, const ExperimentState& state);
  Action exploit(TrialId trial, const Donor& donor, const ExperimentState& state);

  Traits traits_;
  PerturbationClock clock_;
  double quantile_fraction_;
  bool is_synchronous_;
  Random random_;
  Scale scale_;
  std::vector<Member> members_;

  // Decisions in hand. A resume makes them again from the points.
  std::set<TrialId> held_;
  std::set<TrialId> unranked_;
  std::map<TrialId, Donor> donor_of_;
  std::optional<Proposal> proposal_;
};

}  // namespace tune
