#include "schedulers/pb2.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>
#include <vector>

#include "schedulers/mutations.hpp"
#include "schedulers/population.hpp"
#include "search/drifting_bandit.hpp"

namespace tune {
namespace {

Scheduler::Traits read_traits(Options& options, const Problem& problem) {
  Scheduler::Traits traits;
  traits.mutations = read_bounds(options, problem, traits.warnings);
  return traits;
}

// A number's place from 0 to 1, or a choice's index. What is not in the domain gets a place too.
double encode(const Space& values, const Json* value) {
  if (const auto* domain = std::get_if<Domain>(&values.node())) {
    return value != nullptr && value->is_number() ? to_unit(*domain, value->get<double>()) : 0.5;
  }
  const auto index =
      value != nullptr ? std::get<Space::Choice>(values.node()).index_of(*value) : std::nullopt;
  return index ? static_cast<double>(*index) : -1;
}

Json decode(const Space& values, double code, Random random) {
  if (const auto* domain = std::get_if<Domain>(&values.node())) return from_unit(*domain, code);
  return std::get<Space::Choice>(values.node())
      .options.at(static_cast<std::size_t>(code))
      .sample(0, random);
}

// Its reward is the gain in one score, so it takes no trade-offs.
double score_at(const Mark& mark) { return mark.rating.scores[0]; }

class Pb2 final : public Population {
 public:
  Pb2(Options& options, const Problem& problem)
      : Population(options, problem, read_traits(options, problem)) {}

 protected:
  Exploration explore(const Donor& donor, const ExperimentState& state, Random random) override {
    DriftingBandit bandit{.rounds = recent_rounds(state),
                          .time = donor.mark.t / clock().interval,
                          .context = score_at(donor.mark)};
    for (const Mutation& mutation : mutations()) {
      const auto* choice = std::get_if<Space::Choice>(&mutation.values.node());
      bandit.options.push_back(choice != nullptr ? choice->options.size() : 0);
    }
    for (const TrialState& trial : state.trials()) {
      if (keeps_its_config(trial)) bandit.pending.push_back(codes_of(trial.config));
    }
    return [bandit = std::move(bandit), mutations = mutations(), before = donor.config, random] {
      const std::vector<double> codes = bandit.propose(random);
      Json config = before.json();
      for (std::size_t i = 0; i < codes.size(); ++i) {
        Json* value = find_path(config, mutations[i].path);
        if (value != nullptr) *value = decode(mutations[i].values, codes[i], random.split(i));
      }
      return Config(std::move(config));
    };
  }

 private:
  [[nodiscard]] std::vector<double> codes_of(const Config& config) const {
    std::vector<double> codes;
    for (const Mutation& mutation : mutations()) {
      codes.push_back(encode(mutation.values, find_path(config.json(), mutation.path)));
    }
    return codes;
  }

  // The latest intervals of all members, oldest first. Their order does not depend on timing.
  [[nodiscard]] std::vector<DriftingBandit::Round> recent_rounds(
      const ExperimentState& state) const {
    struct Interval {
      Mark start;
      const TrialState* trial;
      const PerturbationPoint* end;
    };
    std::vector<Interval> intervals;
    for (const TrialState& trial : state.trials()) {
      for (const PerturbationPoint& point : member(trial.id).points() | std::views::reverse |
                                                std::views::take(DriftingBandit::most_rounds)) {
        if (!point.start || !point.start->rating.is_finite()) continue;
        intervals.push_back({.start = *point.start, .trial = &trial, .end = &point});
      }
    }
    std::ranges::stable_sort(intervals, {}, [](const Interval& each) { return each.start.t; });
    const std::size_t count = std::min(intervals.size(), DriftingBandit::most_rounds);

    std::vector<DriftingBandit::Round> rounds;
    for (const auto& [start, trial, end] : std::span(intervals).last(count)) {
      rounds.push_back(
          {.arm = codes_of(trial->config_at(end->iteration)),
           .time = start.t / clock().interval,
           .context = score_at(start),
           .reward = (score_at(end->mark) - score_at(start)) / (end->mark.t - start.t)});
    }
    return rounds;
  }
};

}  // namespace

std::unique_ptr<Scheduler> make_pb2(Options& options, const Problem& problem) {
  return std::make_unique<Pb2>(options, problem);
}

}  // namespace tune
