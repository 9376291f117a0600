#include "schedulers/promotion_asha.hpp"

#include <cmath>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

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
    Entry& entry = rung.entries[fact.trial];
    if (entry.is_promoted) return;
    if (entry.has_arrived) --rung.heat_of(entry).arrivals;
    entry.arrival = *arrival;
    entry.iteration = fact.result.iteration;
    if (entry.has_arrived) ++rung.heat_of(entry).arrivals;
    if (rung.times.note(*arrival)) rung.regroup();
  }

  // A trial counts at a rung only once it could be promoted, or never will be. Earlier, it would
  // open a place that a worse one takes.
  void on_checkpoint_committed(const CheckpointCommitted& fact,
                               const ExperimentState& state) override {
    count_arrival(state.trial(fact.trial));
  }

  // Under `num_to_keep` 0, a trial that is passed over loses it. A resume would not hold that one.
  void on_checkpoint_dropped(const CheckpointDropped& fact, const ExperimentState& state) override {
    const TrialState& trial = state.trial(fact.trial);
    if (trial.end_reason != EndReason::passed_over ||
        trial.checkpoint_at(trial.iteration()) != nullptr)
      return;
    if (const auto place = waiting_place(trial)) place->rung->set_held(trial.id, false);
  }

  void on_trial_ended(const TrialEnded& fact, const ExperimentState& state) override {
    if (!is_provisional(fact.reason)) count_arrival(state.trial(fact.trial));
  }

  void on_trials_woken(const TrialsWoken& fact, const ExperimentState& state) override {
    for (const TrialId trial : fact.trials) {
      const auto place = waiting_place(state.trial(trial));
      if (!place) continue;
      auto [rung, entry] = *place;
      entry->is_promoted = true;
      rung->heat_of(*entry).promoted.insert(rung->loss_of(*entry));
      rung->set_held(trial, false);
    }
  }

  Decision decide(const TrialState& trial, const ExperimentState& /*state*/) override {
    const auto place = waiting_place(trial);
    if (!place) return Continue{};
    if (std::isnan(place->entry->arrival.reported.score)) return Stop{};
    return Pause{};
  }

  [[nodiscard]] std::optional<Limit> next_decision(const TrialState& trial) const override {
    return ladder_.next_rung(trial);
  }

  bool hold(const TrialState& trial, const ExperimentState& /*state*/) override {
    const auto place = waiting_place(trial);
    if (!place || trial.checkpoint_at(trial.iteration()) == nullptr ||
        std::isnan(place->entry->arrival.reported.score))
      return false;
    place->rung->set_held(trial.id, true);
    return true;
  }

  std::optional<Action> act(const ExperimentState& /*state*/, bool is_settled) override {
    for (const auto& [index, rung] : rungs_ | std::views::reverse) {
      for (const auto& [t, held] : rung.held) {
        const TrialId best = held.begin()->second;
        if (has_place(rung, rung.heats.at(t), rung.entries.at(best))) return Wake{{best}};
      }
    }
    if (!is_settled) return std::nullopt;
    // No more places will open, but a rung's very best is not left behind for having come late.
    for (const auto& [index, rung] : rungs_) {
      for (const auto& [t, held] : rung.held) {
        const auto& [loss, trial] = *held.begin();
        const auto& promoted = rung.heats.at(t).promoted;
        if (promoted.empty() || loss < *promoted.begin()) return Wake{{trial}};
      }
    }
    return std::nullopt;
  }

 private:
  struct Entry {
    Arrival arrival;
    std::int64_t iteration = 0;
    bool has_arrived = false;
    bool is_promoted = false;
    bool is_held = false;
  };

  // The trials of a rung whose scores are for one time, and which compete for the same places.
  struct Heat {
    std::int64_t arrivals = 0;
    std::multiset<double> promoted;
  };

  struct Rung {
    RungTimes times;
    std::map<TrialId, Entry> entries;
    // Both by time. No set in `held` is empty.
    std::map<double, Heat> heats;
    std::map<double, std::set<std::pair<double, TrialId>>> held;

    Heat& heat_of(const Entry& entry) { return heats[times.comparable(entry.arrival).t]; }
    [[nodiscard]] double loss_of(const Entry& entry) const {
      return -times.comparable(entry.arrival).score;
    }

    void set_held(TrialId trial, bool is_held) {
      Entry& entry = entries.at(trial);
      entry.is_held = is_held;
      const double t = times.comparable(entry.arrival).t;
      if (is_held) {
        held[t].emplace(loss_of(entry), trial);
      } else {
        held[t].erase({loss_of(entry), trial});
        if (held[t].empty()) held.erase(t);
      }
    }

    void regroup() {
      heats.clear();
      held.clear();
      for (const auto& [trial, entry] : entries) {
        heat_of(entry).arrivals += entry.has_arrived ? 1 : 0;
        if (entry.is_promoted) heat_of(entry).promoted.insert(loss_of(entry));
        if (entry.is_held) set_held(trial, true);
      }
    }
  };

  struct Place {
    Rung* rung;
    Entry* entry;
  };

  // The paper promotes whatever is in the top fraction so far, which is nearly every trial when
  // they come worst first. Counting the places keeps it to that fraction. A trial that can be
  // compared with no other is not held up.
  [[nodiscard]] bool has_place(const Rung& rung, const Heat& heat, const Entry& entry) const {
    if (rung.times.are_mixed() && !entry.arrival.at_rung && heat.arrivals == 1) return true;
    return static_cast<double>(heat.promoted.size() + 1) * ladder_.reduction_factor() <=
           static_cast<double>(heat.arrivals);
  }

  // Where the trial's latest result awaits promotion, if it does.
  std::optional<Place> waiting_place(const TrialState& trial) {
    const auto index = trial.progress.last ? ladder_.rung_at(*trial.progress.last) : std::nullopt;
    if (!index) return std::nullopt;
    Rung& rung = rungs_[*index];
    const auto found = rung.entries.find(trial.id);
    if (found == rung.entries.end() || found->second.is_promoted ||
        found->second.iteration != trial.iteration())
      return std::nullopt;
    return Place{.rung = &rung, .entry = &found->second};
  }

  void count_arrival(const TrialState& trial) {
    const auto place = waiting_place(trial);
    if (place && !std::exchange(place->entry->has_arrived, true))
      ++place->rung->heat_of(*place->entry).arrivals;
  }

  Ladder ladder_;
  std::map<std::int64_t, Rung> rungs_;
};

}  // namespace

std::unique_ptr<Scheduler> make_promotion_asha(Ladder ladder) {
  return std::make_unique<PromotionAsha>(std::move(ladder));
}

}  // namespace tune
