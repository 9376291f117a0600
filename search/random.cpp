#include "search/random.hpp"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "search/points_to_evaluate.hpp"
#include "tune/core/saturating.hpp"

namespace tune {
namespace {

// As in Ray Tune, each of the points to evaluate takes the place of one sample, and runs over
// whatever grids it leaves open.
class RandomSearch final : public Searcher {
 public:
  RandomSearch(const Problem& problem, std::vector<Space> points, bool is_grid_constant)
      : spaces_(std::move(points)),
        random_(Random(problem.seed).split("search")),
        is_grid_constant_(is_grid_constant) {
    for (const Space& point : spaces_) {
      first_trials_.push_back(saturating_sum(first_trials_.back(), point.grid_size()));
    }
    spaces_.push_back(problem.space);
  }

  Suggestion suggest(TrialId trial, const ExperimentState& /*state*/) override {
    const auto first = std::prev(std::ranges::upper_bound(first_trials_, trial.value));
    const Space& space = spaces_[static_cast<std::size_t>(first - first_trials_.begin())];
    const std::int64_t grid_point = (trial.value - *first) % space.grid_size();
    const std::int64_t drawing_trial = trial.value - (is_grid_constant_ ? grid_point : 0);
    return Config(
        space.sample(grid_point, random_.split(static_cast<std::uint64_t>(drawing_trial))));
  }

  [[nodiscard]] std::int64_t trial_count(std::int64_t num_samples) const override {
    if (num_samples == countless) return countless;
    const std::int64_t samples = std::max<std::int64_t>(num_samples - (std::ssize(spaces_) - 1), 0);
    return saturating_sum(first_trials_.back(),
                          saturating_product(samples, spaces_.back().grid_size()));
  }

  [[nodiscard]] bool takes_tradeoffs() const override { return true; }

 private:
  // The space of each point and then the whole space, with the first trial that each one serves.
  std::vector<Space> spaces_;
  std::vector<std::int64_t> first_trials_{0};
  Random random_;
  // Whether all the grid points of one sample share its random values.
  bool is_grid_constant_;
};

}  // namespace

std::unique_ptr<Searcher> make_random_search(Options& options, const Problem& problem) {
  return std::make_unique<RandomSearch>(problem, read_points(options, problem.space),
                                        options.flag("constant_grid_search", false));
}

}  // namespace tune
