#include "tune/searchers.hpp"

#include <algorithm>

#include "search/front_gp.hpp"
#include "search/gp.hpp"
#include "search/random.hpp"
#include "search/ranked_gp.hpp"
#include "search/tpe.hpp"

namespace tune {
namespace {

Factory<Searcher> with(const Model& model) {
  return [model](Options& options, const Problem& problem) {
    return make_model_search(options, problem, model);
  };
}

// Scores after unequal training do not compare, so it fits places once a scheduler has cut a trial.
Factory<Searcher> with_gp(std::int64_t startup_trials) {
  return [startup_trials](Options& options, const Problem& problem) {
    const bool stops_early = problem.scheduler.stops_early;
    const auto to_scores = problem.objective.is_tradeoff() ? fit_gp_to_front : fit_gp_to_scores;
    const auto fit = [stops_early, to_scores](const Encoding& encoding, const Evidence& evidence) {
      const auto is_cut = [](const auto& each) { return !each.is_complete && !each.has_failed(); };
      return stops_early && std::ranges::any_of(evidence.outcomes, is_cut)
                 ? fit_gp_to_ranks(encoding, evidence)
                 : to_scores(encoding, evidence);
    };
    return make_model_search(
        options, problem, {.fit = fit, .max_trials_fitted = 128, .startup_trials = startup_trials});
  };
}

}  // namespace

void add_searchers(Registry& registry) {
  registry.searchers.add("random", make_random_search, {"BasicVariantGenerator"});
  registry.searchers.add("sobol", with({}));
  registry.searchers.add("tpe", with(tpe_model()));
  registry.searchers.add("gp", with_gp(10));
  registry.searchers.add("auto", with_gp(5));
}

}  // namespace tune
