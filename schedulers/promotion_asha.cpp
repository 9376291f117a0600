#include "schedulers/promotion_asha.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

namespace tune {
namespace {

class PromotionAsha final : public Scheduler {
 public:
  explicit PromotionAsha(Ladder ladder) : ladder_(std::move(ladder)), rungs_(ladder_.size()) {}

  [[nodiscard]] Traits traits() const override {
    return {.metrics = {ladder_.time_attr()}, .needs_checkpoints = true, .stops_early = true};
  }

  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override {
    const auto index = ladder_.rung_at(fact.result);
    const auto score = state.objective().score(fact.result);
    if (!index || !score) return;
    Entry& entry = rungs_[*index].entries[fact.trial];
    if (entry.is_promoted) return;
    entry.loss = -*score;
    entry.iteration = fact.result.iteration;
  }

  // A trial counts at a rung only once it could be promoted, or never will be. Earlier, it would
  // open a place that a worse one takes.
  void on_checkpoint_committed(const CheckpointCommitted& fact,
                               const ExperimentState& state) override {
    count_arrival(state.trial(fact.trial));
  }

  void on_trial_ended(const TrialEnded& fact, const ExperimentState& state) override {
    if (fact.reason != EndReason::time_budget) count_arrival(state.trial(fact.trial));
  }

  void on_trials_woken(const TrialsWoken& fact, const ExperimentState& state) override {
    for (const TrialId trial : fact.trials) {
      const auto place = waiting_place(state.trial(trial));
      if (!place) continue;
      place->entry->is_promoted = true;
      place->rung->promoted.insert(place->entry->loss);
      place->rung->held.erase({place->entry->loss, trial});
    }
  }

  Decision decide(const TrialState& trial, const ExperimentState& /*state*/) override {
    if (ladder_.is_at_top(*trial.progress.last)) return Stop{};
    const auto place = waiting_place(trial);
    if (!place) return Continue{};
    if (std::isnan(place->entry->loss)) return Stop{};
    return Pause{};
  }

  bool hold(const TrialState& trial, const ExperimentState& /*state*/) override {
    const auto place = waiting_place(trial);
    if (!place || trial.checkpoint_at(trial.iteration()) == nullptr ||
        std::isnan(place->entry->loss))
      return false;
    place->rung->held.emplace(place->entry->loss, trial.id);
    return true;
  }

  std::optional<Action> act(const ExperimentState& /*state*/, bool is_settled) override {
    for (const Rung& rung : rungs_ | std::views::reverse) {
      if (rung.held.empty() || !has_place(rung)) continue;
      return Wake{{rung.held.begin()->second}};
    }
    if (!is_settled) return std::nullopt;
    // No more places will open, but a rung's very best is not left behind for having come late.
    for (const Rung& rung : rungs_) {
      if (rung.held.empty()) continue;
      const auto& [loss, trial] = *rung.held.begin();
      if (rung.promoted.empty() || loss < *rung.promoted.begin()) return Wake{{trial}};
    }
    return std::nullopt;
  }

 private:
  // Lower losses are better.
  struct Entry {
    double loss = 0;
    std::int64_t iteration = 0;
    bool has_arrived = false;
    bool is_promoted = false;
  };

  struct Rung {
    std::map<TrialId, Entry> entries;
    std::int64_t arrivals = 0;
    std::multiset<double> promoted;
    std::set<std::pair<double, TrialId>> held;
  };

  struct Place {
    Rung* rung;
    Entry* entry;
  };

  // The paper promotes whatever is in the top fraction so far, which is nearly every trial when
  // they come worst first. Counting the places keeps it to that fraction.
  [[nodiscard]] bool has_place(const Rung& rung) const {
    return static_cast<double>(rung.promoted.size() + 1) * ladder_.reduction_factor() <=
           static_cast<double>(rung.arrivals);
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
    if (place && !std::exchange(place->entry->has_arrived, true)) ++place->rung->arrivals;
  }

  Ladder ladder_;
  std::vector<Rung> rungs_;
};

}  // namespace

std::unique_ptr<Scheduler> make_promotion_asha(Ladder ladder) {
  return std::make_unique<PromotionAsha>(std::move(ladder));
}

}  // namespace tune
