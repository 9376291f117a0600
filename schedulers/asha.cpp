#include "schedulers/asha.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "schedulers/ranking.hpp"

namespace tune {
namespace {

class Asha final : public Scheduler {
 public:
  explicit Asha(Options& options)
      : time_attr_(options.text("time_attr", "training_iteration")),
        max_t_(options.number("max_t", above(0), 100)) {
    const double grace_period = options.number("grace_period", above(0), 1);
    const double reduction_factor = options.number("reduction_factor", above(1), 4);
    if (grace_period > max_t_) {
      options.fail("grace_period", fmt::format("{} is more than max_t, {}.", grace_period, max_t_));
    }
    constexpr std::size_t most_rungs = 1000;
    const auto next_t = [&] { return grace_period * std::pow(reduction_factor, rungs_.size()); };
    while (next_t() < max_t_) {
      if (rungs_.size() == most_rungs) {
        options.fail("reduction_factor", "it is so near 1 that there are over 1000 rungs.");
      }
      rungs_.push_back({.t = next_t(), .values = RunningCutoff(reduction_factor), .entries = {}});
    }
  }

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
    if (result.number(time_attr_).value_or(0) >= max_t_) return Stop{};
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

  [[nodiscard]] std::vector<std::string> needed_metrics() const override { return {time_attr_}; }

 private:
  // A superseded entry still counts for other trials, until its own trial repeats it.
  struct Entry {
    double value = 0;
    std::int64_t iteration = 0;
    bool fell_short = false;
    bool is_superseded = false;
  };

  struct Rung {
    double t;
    RunningCutoff values;
    std::map<TrialId, Entry> entries;
  };

  Rung* highest_rung_at(const Result& result) {
    const auto t = result.number(time_attr_);
    if (!t || std::isnan(*t)) return nullptr;
    const auto beyond = std::ranges::upper_bound(rungs_, *t, {}, &Rung::t);
    return beyond == rungs_.begin() ? nullptr : &*std::prev(beyond);
  }

  std::string time_attr_;
  double max_t_;
  std::vector<Rung> rungs_;
};

}  // namespace

std::unique_ptr<Scheduler> make_asha(Options& options, const Problem& /*problem*/) {
  return std::make_unique<Asha>(options);
}

}  // namespace tune
