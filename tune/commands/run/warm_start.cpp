#include "tune/commands/run/warm_start.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "tune/core/any_fact.hpp"
#include "tune/core/pareto.hpp"
#include "tune/core/text.hpp"
#include "tune/store/description.hpp"
#include "tune/store/journal.hpp"
#include "tune/store/lock.hpp"

namespace tune {
namespace {

bool has_searched_parameter(const Config& config, const Space& space) {
  return std::ranges::any_of(leaves(config.json()), [&](const auto& leaf) {
    const Space* part = space.find(leaf.first);
    return part != nullptr && !std::holds_alternative<Space::Constant>(part->node());
  });
}

ExperimentRecalled recall(const ExperimentDir& dir, const Problem& problem) {
  read_description(local_disk(), dir);
  const ExperimentState state =
      read_state(local_disk(), dir.journal(), problem.objective,
                 DirectoryLock::is_held(dir) ? JournalUse::live : JournalUse::at_rest);

  std::vector<std::pair<double, const Config*>> ranking;
  std::vector<Rating> ratings;
  for (const TrialState& trial : state.trials()) {
    if (const Result* best = state.ranked_result(trial); best != nullptr && !trial.has_failed()) {
      ratings.push_back(problem.objective.rate(*best).value());
      ranking.emplace_back(0, &trial.config_at(best->iteration));
    } else if (trial.has_ended() && !trial.has_provisional_end()) {
      ratings.emplace_back();
      ranking.emplace_back(0, &trial.config);
    }
  }
  for (std::size_t i = 0; const double merit : merits_of(ratings)) ranking[i++].first = merit;
  std::ranges::stable_sort(ranking, std::greater(), [](const auto& entry) { return entry.first; });
  const std::string source = dir.root().string();
  if (ranking.empty() || ranking.front().first == -HUGE_VAL) {
    throw UsageError(fmt::format("no trial in {} has a value for {}.", source,
                                 quoted_list(problem.objective.metrics())));
  }
  ExperimentRecalled recalled{.source = source};
  constexpr double largest = std::numeric_limits<double>::max();
  for (const auto& [score, config] : ranking) {
    if (!has_searched_parameter(*config, problem.space)) continue;
    recalled.configs.push_back(*config);
    if (score == -HUGE_VAL) continue;
    const double best = ranking.front().first;
    recalled.shortfalls.push_back(score == best ? 0 : std::min(best - score, largest));
  }
  if (recalled.configs.empty())
    throw UsageError(fmt::format("{} has none of the parameters that are searched here.", source));
  return recalled;
}

}  // namespace

std::vector<Fact> recall_experiments(const Experiment& experiment) {
  std::vector<Fact> facts;
  facts.reserve(experiment.warm_start.size());
  try {
    for (const auto& dir : experiment.warm_start)
      facts.emplace_back(recall(ExperimentDir(dir), experiment.problem));
  } catch (const Error& error) {
    reject_config("warm_start", error.what());
  }
  return facts;
}

}  // namespace tune
