#include "schedulers/median.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "schedulers/cutoff.hpp"

namespace tune {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

double median(std::vector<double>& values) {
  const auto upper = values.begin() + (std::ssize(values) / 2);
  std::nth_element(values.begin(), upper, values.end());
  if (values.size() % 2 == 1) return *upper;
  return interpolate(*std::max_element(values.begin(), upper), *upper, 0.5);
}

class MedianStopping final : public Scheduler {
 public:
  explicit MedianStopping(Options& options)
      : time_attr_(options.text("time_attr", "training_iteration")),
        grace_period_(
            options.number("grace_period", at_least(0), time_attr_ == "time_total_s" ? 60 : 1)),
        min_samples_(options.integer("min_samples_required", at_least(1), 3)),
        max_t_(options.number("max_t", above(0))) {}

  void on_trial_created(const TrialCreated& /*fact*/, const ExperimentState& /*state*/) override {
    curves_.emplace_back();
  }

  // Each point sums up those before it, so the later ones go too.
  void on_results_superseded(const ResultsSuperseded& range,
                             const ExperimentState& /*state*/) override {
    auto& points = curve_of(range.trial).points;
    while (!points.empty() && points.back().iteration >= range.first) points.pop_back();
  }

  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override {
    const auto t = fact.result.number(time_attr_);
    const auto score = state.objective().score(fact.result);
    if (!score || !t || std::isnan(*t)) return;
    Curve& curve = curve_of(fact.trial);
    const CurveSummary before = curve.points.empty() ? CurveSummary{} : curve.points.back();
    const bool counts = *t >= grace_period_;
    curve.points.push_back({.iteration = fact.result.iteration,
                            .serial = ++points_seen_,
                            .t = std::max(*t, before.t),
                            .count = before.count + (counts ? 1 : 0),
                            .sum = before.sum + (counts ? rank_value(*score) : 0),
                            .best = std::max(before.best, rank_value(*score))});
    if (fact.result.iteration > curve.furthest.iteration) curve.furthest = curve.points.back();
  }

  Decision decide(const TrialState& trial, const ExperimentState& /*state*/) override {
    // Past decisions stand: the trial went on from every point but its furthest, and that one is
    // judged as it first came, by what was known then.
    const Curve& own = curve_of(trial.id);
    const CurveSummary& point = own.furthest;
    if (point.iteration != trial.iteration() || point.count == 0) return Continue{};
    std::vector<double> means;
    // So that a decision costs no more after many trials.
    const std::int64_t enough = std::max<std::int64_t>(256, min_samples_);
    for (const Curve& other : curves_ | std::views::reverse) {
      if (const auto mean = &other != &own ? mean_at(other, point) : std::nullopt)
        means.push_back(*mean);
      if (std::ssize(means) == enough) break;
    }
    if (std::ssize(means) < min_samples_) return Continue{};
    if (point.best == -infinity || is_strictly_worse(point.best, median(means))) return Stop{};
    return Continue{};
  }

  [[nodiscard]] Traits traits() const override {
    Traits traits{.metrics = {time_attr_}, .stops_early = true};
    if (max_t_) traits.max_t = {.time_attr = time_attr_, .t = *max_t_};
    return traits;
  }

 private:
  // `best` is over the curve up to this point; `count` and `sum` leave out the grace period.
  struct CurveSummary {
    std::int64_t iteration = 0;
    std::int64_t serial = 0;
    double t = 0;
    double count = 0;
    double sum = 0;
    double best = -infinity;
  };

  struct Curve {
    std::vector<CurveSummary> points;
    CurveSummary furthest;
  };

  // The curve's mean up to the moment's time, if it had got that far by then.
  static std::optional<double> mean_at(const Curve& curve, const CurveSummary& moment) {
    const auto begin = curve.points.begin();
    const auto known =
        std::ranges::upper_bound(curve.points, moment.serial, {}, &CurveSummary::serial);
    if (known == begin || std::prev(known)->t < moment.t) return std::nullopt;
    const auto end = std::ranges::upper_bound(begin, known, moment.t, {}, &CurveSummary::t);
    if (end == begin || std::prev(end)->count == 0) return std::nullopt;
    return rank_value(std::prev(end)->sum / std::prev(end)->count);
  }

  Curve& curve_of(TrialId trial) { return curves_[static_cast<std::size_t>(trial.value)]; }

  std::string time_attr_;
  double grace_period_;
  std::int64_t min_samples_;
  std::optional<double> max_t_;
  std::vector<Curve> curves_;
  std::int64_t points_seen_ = 0;
};

}  // namespace

std::unique_ptr<Scheduler> make_median_stopping(Options& options, const Problem& /*problem*/) {
  return std::make_unique<MedianStopping>(options);
}

}  // namespace tune
