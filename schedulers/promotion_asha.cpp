#include "schedulers/promotion_asha.hpp"

#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "tune/core/ranking.hpp"

namespace tune {
namespace {

class PromotionAsha final : public Scheduler {
 public:
  explicit PromotionAsha(Ladder ladder) : ladder_(std::move(ladder)) {}

  [[nodiscard]] Traits traits() const override {
    Traits traits = ladder_.traits();
    traits.needs_checkpoints = true;
    return traits;
  }

  // A trial arrives at a rung with its first result there that it could be paused at.
  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override {
    const auto arrival = ladder_.arrival_of(state.trial(fact.trial), state.objective());
    if (!arrival || fact.result.lacks_checkpoint) return;
    Rung& rung = rungs_[arrival->rung];
    const auto [found, is_new] = rung.entries.try_emplace(fact.trial);
    Entry& entry = found->second;
    if (entry.stage == promoted) return;
    if (!is_new) rung.leave(fact.trial);
    entry.arrival = *arrival;
    entry.iteration = fact.result.iteration;
    rung.enter(fact.trial);
    if (rung.times.note(*arrival)) rung.regroup();
  }

  // A trial counts at a rung only once it could be promoted, or never will be. Earlier, it would
  // open a place that a worse one takes.
  void on_checkpoint_committed(const CheckpointCommitted& fact,
                               const ExperimentState& state) override {
    count_arrival(state.trial(fact.trial));
  }

  void on_checkpoint_dropped(const CheckpointDropped& fact, const ExperimentState& state) override {
    const TrialState& trial = state.trial(fact.trial);
    if (!trial.is_passed_over_for_good()) return;
    if (const auto place = waiting_place(trial)) place->rung->move(trial.id, reported);
  }

  void on_trial_ended(const TrialEnded& fact, const ExperimentState& state) override {
    if (!is_provisional(fact.reason)) count_arrival(state.trial(fact.trial));
  }

  void on_trials_woken(const TrialsWoken& fact, const ExperimentState& state) override {
    for (const TrialId trial : fact.trials) {
      if (const auto place = waiting_place(state.trial(trial))) place->rung->move(trial, promoted);
    }
  }

  Decision decide(const TrialState& trial, const ExperimentState& /*state*/) override {
    const auto place = waiting_place(trial);
    if (!place) return Continue{};
    if (!place->entry->arrival.reported.rating.is_finite()) return Stop{};
    return Pause{};
  }

  [[nodiscard]] std::optional<Limit> next_decision(const TrialState& trial) const override {
    return ladder_.next_rung(trial);
  }

  bool hold(const TrialState& trial, const ExperimentState& /*state*/) override {
    const auto place = waiting_place(trial);
    if (!place || trial.checkpoint_at(trial.iteration()) == nullptr ||
        !place->entry->arrival.reported.rating.is_finite())
      return false;
    place->rung->move(trial.id, held);
    return true;
  }

  std::optional<Action> act(const ExperimentState& /*state*/, bool is_settled) override {
    for (const auto& [index, rung] : rungs_ | std::views::reverse) {
      for (const double t : rung.times_held) {
        const Cohort& cohort = rung.cohorts.at(t);
        if (has_place(rung, cohort)) return Wake{{cohort.ranking.order(held).begin()->second}};
      }
    }
    if (!is_settled) return std::nullopt;
    // No more places will open, but a rung's very best is not left behind for having come late.
    for (const auto& [index, rung] : rungs_) {
      for (const double t : rung.times_held) {
        const Ranking& ranking = rung.cohorts.at(t).ranking;
        const auto [loss, trial] = *ranking.order(held).begin();
        if (ranking.count(promoted) == 0 || loss < ranking.order(promoted).begin()->first)
          return Wake{{trial}};
      }
    }
    return std::nullopt;
  }

 private:
  // The groups of a cohort's ranking.
  enum Stage : std::uint8_t { reported, held, promoted };

  struct Entry {
    Arrival arrival;
    std::int64_t iteration = 0;
    bool has_arrived = false;
    Stage stage = reported;
  };

  // The trials of a rung whose ratings are for one time, and which compete for the same places.
  struct Cohort {
    std::int64_t arrivals = 0;
    Ranking ranking;
  };

  struct Rung {
    RungTimes times;
    std::map<TrialId, Entry> entries;
    // By time; and the times of those that hold a trial.
    std::map<double, Cohort> cohorts;
    std::set<double> times_held;

    Cohort& cohort_of(const Entry& entry) { return cohorts[times.comparable(entry.arrival).t]; }

    void enter(TrialId trial) {
      const Entry& entry = entries.at(trial);
      cohort_of(entry).arrivals += entry.has_arrived ? 1 : 0;
      cohort_of(entry).ranking.set(trial, times.comparable(entry.arrival).rating);
      move(trial, entry.stage);
    }

    void leave(TrialId trial) {
      move(trial, reported);
      const Entry& entry = entries.at(trial);
      cohort_of(entry).arrivals -= entry.has_arrived ? 1 : 0;
      cohort_of(entry).ranking.erase(trial);
    }

    void move(TrialId trial, Stage stage) {
      Entry& entry = entries.at(trial);
      entry.stage = stage;
      const double t = times.comparable(entry.arrival).t;
      cohorts[t].ranking.move(trial, stage);
      times_held.erase(t);
      if (cohorts[t].ranking.count(held) > 0) times_held.insert(t);
    }

    void regroup() {
      cohorts.clear();
      times_held.clear();
      for (const auto& [trial, entry] : entries) enter(trial);
    }
  };

  struct Place {
    Rung* rung;
    Entry* entry;
  };

  // The paper promotes whatever is in the top fraction so far, which is nearly every trial when
  // they come worst first. Counting the places keeps it to that fraction. A trial that can be
  // compared with no other is not held up.
  [[nodiscard]] bool has_place(const Rung& rung, const Cohort& cohort) const {
    if (rung.times.are_mixed() && cohort.arrivals == 1 &&
        !rung.entries.at(cohort.ranking.order(held).begin()->second).arrival.at_rung)
      return true;
    return static_cast<double>(cohort.ranking.count(promoted) + 1) * ladder_.reduction_factor() <=
           static_cast<double>(cohort.arrivals);
  }

  // Where the trial's latest result awaits promotion, if it does.
  std::optional<Place> waiting_place(const TrialState& trial) {
    const auto index = trial.progress.last ? ladder_.rung_at(*trial.progress.last) : std::nullopt;
    if (!index) return std::nullopt;
    Rung& rung = rungs_[*index];
    const auto found = rung.entries.find(trial.id);
    if (found == rung.entries.end() || found->second.stage == promoted ||
        found->second.iteration != trial.iteration())
      return std::nullopt;
    return Place{.rung = &rung, .entry = &found->second};
  }

  void count_arrival(const TrialState& trial) {
    const auto place = waiting_place(trial);
    if (place && !std::exchange(place->entry->has_arrived, true))
      ++place->rung->cohort_of(*place->entry).arrivals;
  }

  Ladder ladder_;
  std::map<std::int64_t, Rung> rungs_;
};

}  // namespace

std::unique_ptr<Scheduler> make_promotion_asha(Ladder ladder) {
  return std::make_unique<PromotionAsha>(std::move(ladder));
}

}  // namespace tune
