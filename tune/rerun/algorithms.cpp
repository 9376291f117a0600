#include "tune/rerun/algorithms.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace tune {
namespace {

TrainAgain as_suggestion(const Rerun& rerun) {
  return {.config = rerun.schedule.front().config, .rerun = rerun.json()};
}

Rerun::Place place_of(const TrialState& trial) {
  if (!trial.rerun) throw Error("this directory holds a search, and cannot hold a rerun too.");
  return trial.rerun->place_under(trial.inheritance);
}

bool is_at_next_part(const TrialState& trial) {
  const Rerun::Place place = place_of(trial);
  return place.next_at && trial.has_own_weights() &&
         place.part->is_over_by_epoch(trial.progress).value_or(trial.iteration() >= *place.next_at);
}

// Takes each trial through the parts of its schedule.
class ScheduleFollower : public Scheduler {
 public:
  explicit ScheduleFollower(const std::vector<Rerun>& reruns)
      : has_exploits_(std::ranges::any_of(
            reruns, [](const Rerun& each) { return each.schedule.size() > 1; })) {}

  [[nodiscard]] Traits traits() const final {
    return {.needs_checkpoints = has_exploits_, .takes_tradeoffs = true};
  }

  Decision decide(const TrialState& trial, const ExperimentState& /*state*/) override {
    return is_at_next_part(trial) ? Decision(Pause{}) : Continue{};
  }

  [[nodiscard]] std::optional<Limit> next_decision(const TrialState& trial) const final {
    const auto next_at = place_of(trial).next_at;
    if (!next_at) return std::nullopt;
    return Limit{.time_attr = "training_iteration", .t = static_cast<double>(*next_at)};
  }

  bool hold(const TrialState& trial, const ExperimentState& /*state*/) final {
    if (!can_exploit(trial)) return false;
    held_.insert(trial.id);
    return true;
  }

  std::optional<Action> act(const ExperimentState& state, bool /*is_settled*/) final {
    const TrialState& trial = state.trial(*held_.begin());
    if (!can_exploit(trial)) return Wake{{held_.extract(trial.id).value()}};
    return Exploit{.trial = trial.id,
                   .source = {.trial = trial.id, .id = trial.checkpoint_at(trial.iteration())->id},
                   .config = (place_of(trial).part + 1)->config};
  }

 private:
  static bool can_exploit(const TrialState& trial) {
    return is_at_next_part(trial) && trial.checkpoint_at(trial.iteration()) != nullptr;
  }

  bool has_exploits_;
  std::set<TrialId> held_;
};

// Also prunes the runs that no longer count: of a dropped finalist, or of an earlier call's.
class RaceScheduler final : public ScheduleFollower {
 public:
  explicit RaceScheduler(Finalists finalists)
      : ScheduleFollower(finalists.reruns), finalists_(std::move(finalists)) {}

  void on_trial_ended(const TrialEnded& /*fact*/, const ExperimentState& /*state*/) override {
    race_.reset();
  }
  void on_attempt_failed(const AttemptFailed& /*fact*/, const ExperimentState& /*state*/) override {
    race_.reset();
  }
  void on_trial_reopened(const TrialReopened& /*fact*/, const ExperimentState& /*state*/) override {
    race_.reset();
  }

  Decision decide(const TrialState& trial, const ExperimentState& state) override {
    const Decision decision = ScheduleFollower::decide(trial, state);
    const auto finalist = finalists_.find(*trial.rerun);
    if (!race_) race_ = finalists_.race_in(state);
    const auto is_racing = [&](const Standing& each) {
      return each.finalist == finalist && !each.is_dropped;
    };
    return std::ranges::any_of(race_->standings, is_racing) ? decision : Stop{};
  }

 private:
  Finalists finalists_;
  std::optional<Race> race_;
};

class SingleRerun final : public Searcher {
 public:
  explicit SingleRerun(Rerun rerun) : rerun_(std::move(rerun)) {}

  Suggestion suggest(TrialId /*trial*/, const ExperimentState& /*state*/) override {
    return as_suggestion(rerun_);
  }
  [[nodiscard]] std::int64_t trial_count(std::int64_t /*num_samples*/) const override { return 1; }
  [[nodiscard]] bool takes_tradeoffs() const override { return true; }

 private:
  Rerun rerun_;
};

// It never waits for a seed's runs to end, so that every slot is used.
class RaceSearcher final : public Searcher {
 public:
  explicit RaceSearcher(Finalists finalists) : finalists_(std::move(finalists)) {}

  Suggestion suggest(TrialId trial, const ExperimentState& state) override {
    const Finalists::Runs runs = finalists_.runs_in(state);
    const Race race = finalists_.race_in(state);
    for (std::int64_t seed = 0; seed < finalists_.seeds; ++seed) {
      for (const Standing& each : race.standings) {
        if (each.is_dropped || runs[each.finalist][seed] != nullptr) continue;
        Rerun rerun = finalists_.reruns[each.finalist];
        rerun.seed = seed;
        rerun.id = TrialId{finalists_.first_id + trial.value};
        return as_suggestion(rerun);
      }
    }
    return Exhausted{};
  }
  [[nodiscard]] bool takes_tradeoffs() const override { return true; }

 private:
  Finalists finalists_;
};

}  // namespace

RerunAlgorithms algorithms_for(const Rerun& rerun) {
  return {.searcher = std::make_unique<SingleRerun>(rerun),
          .scheduler = std::make_unique<ScheduleFollower>(std::vector{rerun})};
}

RerunAlgorithms algorithms_for(const Finalists& finalists) {
  return {.searcher = std::make_unique<RaceSearcher>(finalists),
          .scheduler = std::make_unique<RaceScheduler>(finalists)};
}

}  // namespace tune
