#include "schedulers/asha.hpp"

#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "schedulers/promotion_asha.hpp"
#include "schedulers/ranking.hpp"

namespace tune {
namespace {

class Asha final : public Scheduler {
 public:
  explicit Asha(Ladder ladder)
      : ladder_(std::move(ladder)),
        rungs_(ladder_.size(),
               {.values = RunningCutoff(ladder_.reduction_factor()), .entries = {}}) {}

  void on_trial_started(const TrialStarted& fact, const ExperimentState& state) override {
    if (fact.attempt == 0) return;
    for (Rung& rung : rungs_) {
      const auto entry = rung.entries.find(fact.trial);
      if (entry == rung.entries.end()) continue;
      entry->second.is_superseded |= entry->second.iteration > state.trial(fact.trial).iteration();
    }
  }

  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override {
    Rung* rung = highest_rung_at(fact.result);
    const auto score = state.objective().score(fact.result);
    if (rung == nullptr || !score) return;
    const auto [place, is_new] = rung->entries.try_emplace(fact.trial);
    Entry& entry = place->second;
    if (!is_new && !entry.is_superseded) return;
    if (!is_new) rung->values.erase(entry.value);
    // A repeated result takes the old one's place, but the decision on that one stands.
    const bool is_worse =
        is_new ? is_strictly_worse(*score, rung->values.cutoff()) : entry.fell_short;
    entry = {.value = rank_value(*score),
             .iteration = fact.result.iteration,
             .fell_short = std::isnan(*score) || is_worse,
             .is_superseded = false};
    rung->values.insert(entry.value);
  }

  Decision decide(const TrialState& trial, const ExperimentState& /*state*/) override {
    const Result& result = *trial.progress.last;
    if (ladder_.is_at_top(result)) return Stop{};
    const Rung* rung = highest_rung_at(result);
    if (rung == nullptr) return Continue{};
    const auto found = rung->entries.find(trial.id);
    if (found == rung->entries.end()) return Continue{};
    const Entry& entry = found->second;
    if (entry.iteration == result.iteration && !entry.is_superseded && entry.fell_short) {
      return Stop{};
    }
    return Continue{};
  }

  [[nodiscard]] Traits traits() const override {
    return {.metrics = {ladder_.time_attr()}, .stops_early = true};
  }

 private:
  // A superseded entry still counts for other trials, until its own trial repeats it.
  struct Entry {
    double value = 0;
    std::int64_t iteration = 0;
    bool fell_short = false;
    bool is_superseded = false;
  };

  struct Rung {
    RunningCutoff values;
    std::map<TrialId, Entry> entries;
  };

  Rung* highest_rung_at(const Result& result) {
    const auto index = ladder_.rung_at(result);
    return index ? &rungs_[*index] : nullptr;
  }

  Ladder ladder_;
  std::vector<Rung> rungs_;
};

}  // namespace

std::unique_ptr<Scheduler> make_asha(Options& options, const Problem& /*problem*/) {
  Ladder ladder(options);
  if (options.flag("promotion", false)) return make_promotion_asha(std::move(ladder));
  return std::make_unique<Asha>(std::move(ladder));
}

}  // namespace tune
