#include "tune/rerun/race.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>

#include "tune/core/pareto.hpp"

namespace tune {
namespace {

// The levels of two-sided tests. Testing the observed winner against each rival needs no correction
// for their number (Hung and Fithian 2019). The second is below 5% to allow for scores that are not
// normal, and for the drops.
constexpr double level_to_drop = 0.05;
constexpr double level_to_decide = 0.03;

using Values = std::vector<double>;

bool is_finite(std::optional<double> score) { return score && !std::isnan(*score); }

double mean_of(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double variance_of(const Values& values) {
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return squares / static_cast<double>(values.size() - 1);
}

Values finite_of(const Scores& scores) {
  Values finite;
  for (const auto& score : scores) {
    if (is_finite(score)) finite.push_back(score.value());
  }
  return finite;
}

void add_score(Standing& standing, std::optional<double> score) {
  standing.scores.push_back(score);
  if (!is_finite(score)) ++(score ? standing.diverged : standing.failed);
  const Estimate estimate = estimate_of(finite_of(standing.scores));
  standing.mean = estimate.mean;
  standing.standard_error = estimate.standard_error;
}

// A paired t-test, on the seeds where both have a score.
bool is_clearly_better(const Standing& one, const Standing& other, double level) {
  if (!other.mean) return one.failed + one.diverged == 0 && other.scores.size() >= 3;
  Values ours;
  Values theirs;
  Values leads;
  for (std::size_t seed = 0; seed < one.scores.size(); ++seed) {
    if (!is_finite(one.scores[seed]) || !is_finite(other.scores[seed])) continue;
    ours.push_back(one.scores[seed].value());
    theirs.push_back(other.scores[seed].value());
    leads.push_back(ours.back() - theirs.back());
  }
  if (leads.size() < 2) return false;
  double variance = variance_of(leads);
  // Two leads or scores are often equal by chance, as in counts of right answers.
  if (leads.size() == 2) {
    variance = std::max(variance, variance_of(ours) + variance_of(theirs));
    if (variance == 0) return false;
  }
  const auto count = static_cast<double>(leads.size());
  const double t = quantile(boost::math::students_t(count - 1), 1 - (level / 2));
  return mean_of(leads) > t * std::sqrt(variance / count);
}

// A tie goes to the finalist that the search ranked higher.
auto rank_key(const Standing& standing) {
  return std::tuple(standing.is_dropped, !standing.mean, standing.violation(),
                    standing.is_dropped ? 0 : standing.mishaps(), -standing.mean.value_or(0),
                    standing.finalist);
}

}  // namespace

Estimate estimate_of(const Values& values) {
  Estimate estimate;
  if (values.empty()) return estimate;
  // A sum would round, and could take a constant that is right at its bound beyond that.
  estimate.mean = std::clamp(mean_of(values), std::ranges::min(values), std::ranges::max(values));
  if (values.size() > 1)
    estimate.standard_error = std::sqrt(variance_of(values) / static_cast<double>(values.size()));
  return estimate;
}

bool Race::has_several_objectives() const {
  const auto& averages = standings.front().averages;
  return averages && averages->rating.objectives > 1;
}

std::vector<std::size_t> Race::front() const {
  if (!standings.front().mean || standings.front().violation() > 0) return {};
  if (!has_several_objectives()) return {0};
  std::vector<Rating> ratings;
  ratings.reserve(standings.size());
  for (const Standing& each : standings) ratings.push_back(each.averages.value().rating);
  return front_of(ratings);
}

bool Race::ignores_seeds() const {
  return std::ranges::all_of(standings, [](const Standing& each) {
    const Values finite = finite_of(each.scores);
    return !each.mean ||
           (finite.size() > 1 && std::ranges::min(finite) == std::ranges::max(finite));
  });
}

Race race(const std::vector<Scores>& finalists, std::int64_t seeds,
          const std::vector<Averages>& averages) {
  Race race;
  for (std::size_t index = 0; index < finalists.size(); ++index) {
    race.standings.push_back({.finalist = index});
    if (!averages.empty()) race.standings.back().averages = averages[index];
  }
  std::span<Standing> left = race.standings;
  for (std::int64_t seed = 0; seed < seeds; ++seed) {
    const auto has_run = [&](const Standing& each) {
      return std::ssize(finalists[each.finalist]) > seed;
    };
    if (!std::ranges::all_of(left, has_run)) return race;
    for (Standing& each : left) add_score(each, finalists[each.finalist][seed]);
    std::ranges::sort(race.standings, {}, rank_key);
    // The runner-up always stays, since the verdict is about it.
    for (std::size_t place = 2; place < left.size() && seed + 1 < seeds && averages.empty();
         ++place)
      left[place].is_dropped = is_clearly_better(left.front(), left[place], level_to_drop);
    std::ranges::sort(race.standings, {}, rank_key);
    left = left.first(std::ranges::count(left, false, &Standing::is_dropped));
  }
  race.is_complete = true;
  for (std::size_t place = 1; place < left.size(); ++place) {
    if (left[place].violation() == 0 &&
        !is_clearly_better(left.front(), left[place], level_to_decide))
      race.rivals.push_back(place);
  }
  return race;
}

}  // namespace tune
