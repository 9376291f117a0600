#include "schedulers/asha.hpp"

#include <map>
#include <utility>

#include "schedulers/cutoff.hpp"
#include "schedulers/promotion_asha.hpp"

namespace tune {
namespace {

class Asha final : public Scheduler {
 public:
  explicit Asha(Ladder ladder) : ladder_(std::move(ladder)) {}

  void on_results_superseded(const ResultsSuperseded& range,
                             const ExperimentState& /*state*/) override {
    for (auto& [index, rung] : rungs_) {
      const auto found = rung.entries.find(range.trial);
      if (found == rung.entries.end()) continue;
      Entry& entry = found->second;
      entry.is_superseded |= range.first <= entry.iteration && entry.iteration <= range.last;
    }
  }

  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override {
    const auto arrival = ladder_.arrival_of(state.trial(fact.trial), state.objective());
    if (!arrival) return;
    Rung& rung = rungs_[arrival->rung];
    const auto old = rung.entries.find(fact.trial);
    const bool is_new = old == rung.entries.end();
    if (!is_new && !old->second.is_superseded) return;
    if (rung.times.note(*arrival)) {
      rung.peers.clear();
      for (const auto& [trial, entry] : rung.entries)
        peers_of(rung, entry.arrival).insert(rating_of(rung, entry.arrival));
    }
    if (!is_new) peers_of(rung, old->second.arrival).erase(rating_of(rung, old->second.arrival));

    RungScores& peers = peers_of(rung, *arrival);
    const Rating rating = rating_of(rung, *arrival);
    // A repeated result takes the old one's place, but the decision on that one stands.
    const bool is_worse = is_new ? peers.is_below_cutoff(rating) : old->second.fell_short;
    rung.entries[fact.trial] = {.arrival = *arrival,
                                .iteration = fact.result.iteration,
                                .fell_short = !arrival->reported.rating.is_finite() || is_worse};
    peers.insert(rating);
  }

  Decision decide(const TrialState& trial, const ExperimentState& /*state*/) override {
    const auto index = ladder_.rung_at(*trial.progress.last);
    if (!index) return Continue{};
    const auto& entries = rungs_[*index].entries;
    const auto found = entries.find(trial.id);
    if (found == entries.end()) return Continue{};
    const Entry& entry = found->second;
    if (entry.iteration == trial.iteration() && !entry.is_superseded && entry.fell_short) {
      return Stop{};
    }
    return Continue{};
  }

  [[nodiscard]] std::optional<Limit> next_decision(const TrialState& trial) const override {
    return ladder_.next_rung(trial);
  }

  [[nodiscard]] Traits traits() const override { return ladder_.traits(); }

 private:
  // A superseded entry still counts for other trials, until its own trial repeats it.
  struct Entry {
    Arrival arrival;
    std::int64_t iteration = 0;
    bool fell_short = false;
    bool is_superseded = false;
  };

  struct Rung {
    RungTimes times;
    std::map<TrialId, Entry> entries;
    // By the time that their ratings are for.
    std::map<double, RungScores> peers;
  };

  static Rating rating_of(const Rung& rung, const Arrival& arrival) {
    return rung.times.comparable(arrival).rating;
  }

  RungScores& peers_of(Rung& rung, const Arrival& arrival) const {
    return rung.peers.try_emplace(rung.times.comparable(arrival).t, ladder_.reduction_factor())
        .first->second;
  }

  Ladder ladder_;
  std::map<std::int64_t, Rung> rungs_;
};

}  // namespace

std::unique_ptr<Scheduler> make_asha(Options& options, const Problem& /*problem*/) {
  Ladder ladder(options);
  if (options.flag("promotion", false)) return make_promotion_asha(std::move(ladder));
  return std::make_unique<Asha>(std::move(ladder));
}

}  // namespace tune
