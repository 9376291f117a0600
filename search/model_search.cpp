#include "search/model_search.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>
#include <set>
#include <unordered_set>
#include <utility>

#include "search/points_to_evaluate.hpp"
#include "search/sobol_sequence.hpp"
#include "search/warm_start.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/ranking.hpp"
#include "tune/core/saturating.hpp"

namespace tune {
namespace {

using Point = Encoding::Point;

std::size_t fingerprint(const Json& config) { return std::hash<std::string>()(to_text(config)); }

class ModelSearch final : public Searcher {
 public:
  ModelSearch(Options& options, const Problem& problem, Model model)
      : encoding_(std::make_shared<Encoding>(problem.space)),
        points_(read_points(options, problem.space)),
        model_(std::move(model)),
        // The default stays out of the experiment's config, so that a later release may change it.
        startup_(
            model_.fit
                ? options.integer("n_startup_trials", at_least(2)).value_or(model_.startup_trials)
                : countless),
        random_(Random(problem.seed).split("search")) {
    if (problem.space.grid_size() > 1) {
      options.fail("type",
                   R"(only "random" runs a grid. Write "choice" in place of "grid_search".)");
    }
  }

  void on_experiment_recalled(const ExperimentRecalled& fact,
                              const ExperimentState& /*state*/) override {
    warm_start_.add(fact, *encoding_);
  }

  void on_trial_created(const TrialCreated& fact, const ExperimentState& state) override {
    seen_.insert(fingerprint(fact.config.json()));
    if (!model_.fit) return;
    // Here and not in `suggest`, so that a resume fits the model to the same evidence.
    const std::size_t fitted = fit_ ? fit_->evidence.count : 0;
    if (settled() >= std::max(always_fitted - 1, fitted + (fitted / 10) + 1))
      fit_ = std::make_shared<Fit>(Fit{.evidence = gather(state)});
    trials_.push_back({.point = encoding_->encode(fact.config.json())});
    pending_.insert(fact.trial);
  }

  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override {
    const Progress& progress = state.trial(fact.trial).progress;
    if (!model_.fit || progress.scored != progress.last) return;
    std::vector<Rating>& curve = trials_[static_cast<std::size_t>(fact.trial.value)].rated_curve;
    const auto stages = [](const auto& result) {
      return result ? std::bit_width(static_cast<std::uint64_t>(result->iteration)) : 0;
    };
    // A trial that has gone back replaces the end of its curve.
    curve.resize(stages(progress.scored_before));
    curve.resize(stages(progress.scored), progress.best_rating);
  }

  // A trial that was promoted or is tried again stands by what it has shown, until it shows more.
  void on_trial_paused(const TrialPaused& fact, const ExperimentState& state) override {
    if (state.ranked_result(state.trial(fact.trial)) != nullptr) {
      settle(state.trial(fact.trial), state);
    } else if (model_.fit && pending_.insert(fact.trial).second) {
      // Under scope "last" it has lost its score, which only an earlier pause had shown.
      ranking_.erase(fact.trial);
    }
  }
  void on_trial_ended(const TrialEnded& fact, const ExperimentState& state) override {
    if (!is_provisional(fact.reason)) settle(state.trial(fact.trial), state);
  }
  void on_attempt_failed(const AttemptFailed& fact, const ExperimentState& state) override {
    if (fact.decision == RetryDecision::give_up) settle(state.trial(fact.trial), state);
  }

  Suggestion suggest(TrialId trial, const ExperimentState& state) override {
    const Random random = random_.split(static_cast<std::uint64_t>(trial.value));
    if (trial.value < std::ssize(points_))
      return Config(points_[static_cast<std::size_t>(trial.value)].sample(0, random));
    if (const auto proposals = std::exchange(proposals_, {})) return first_new(*proposals, random);
    const std::int64_t index = trial.value - std::ssize(points_);
    const std::vector<Point> leaders = warm_start_.leaders();
    if (index < std::ssize(leaders)) {
      Random luck = random.split("completion");
      return first_new({encoding_->completed(leaders[static_cast<std::size_t>(index)], luck)},
                       random);
    }
    if (ranking_.count() >= startup_) return propose(gather(state), random);
    return first_new({startup_point(index - std::ssize(leaders), random.split("startup"))}, random);
  }

  [[nodiscard]] bool takes_warm_start() const override { return model_.fit != nullptr; }
  [[nodiscard]] bool takes_tradeoffs() const override { return true; }

  [[nodiscard]] std::int64_t trial_count(std::int64_t num_samples) const override {
    return std::max<std::int64_t>(num_samples, std::ssize(points_));
  }

 private:
  // With fewer outcomes than this, a fit is quick and soon out of date.
  static constexpr std::size_t always_fitted = 20;
  // After so many trials, the run's own failures tell more than an earlier experiment's.
  static constexpr std::size_t warned_trials = 40;

  // Made off the loop, when it is first needed.
  struct Fit {
    Evidence evidence;
    Model::Proposer proposer;
  };

  [[nodiscard]] const Evidence::Outcome& outcome_of(TrialId trial) const {
    return trials_[static_cast<std::size_t>(trial.value)];
  }

  [[nodiscard]] std::size_t settled() const { return static_cast<std::size_t>(ranking_.count()); }

  static void rate(Evidence::Outcome& outcome, const TrialState& trial,
                   const ExperimentState& state) {
    const Result* result = trial.has_failed() ? nullptr : state.ranked_result(trial);
    outcome.rating = result != nullptr ? state.objective().rate(*result).value() : Rating();
    outcome.slacks.clear();
    if (result == nullptr) return;
    for (const Constraint& each : state.objective().constraints)
      outcome.slacks.push_back(each.slack(result->number(each.metric).value()));
  }

  void settle(const TrialState& trial, const ExperimentState& state) {
    if (!model_.fit) return;
    Evidence::Outcome& outcome = trials_[static_cast<std::size_t>(trial.id.value)];
    pending_.erase(trial.id);
    rate(outcome, trial, state);
    outcome.is_complete = trial.is_complete();
    ranking_.set(trial.id, outcome.rating);
  }

  Compute propose(Evidence evidence, Random random) {
    proposals_ = std::make_shared<std::vector<Point>>();
    const bool is_kept = fit_ && evidence.count >= always_fitted;
    auto fit = is_kept ? fit_ : std::make_shared<Fit>(Fit{.evidence = evidence});
    return {[proposals = proposals_, fit = std::move(fit), make = model_.fit, encoding = encoding_,
             evidence = std::make_shared<Evidence>(std::move(evidence)), random] {
      if (!fit->proposer) fit->proposer = make(*encoding, fit->evidence);
      *proposals = fit->proposer(*encoding, *evidence, random.split("model"));
    }};
  }

  // The Sobol point, unless an earlier experiment failed there.
  [[nodiscard]] Point startup_point(std::int64_t index, Random random) const {
    Point point = encoding_->from_cube(sobol_point(
        static_cast<std::uint64_t>(index), encoding_->dimensions().size(), random_.split("sobol")));
    for (int draws = 0; draws < 20 && warm_start_.is_near_failure(encoding_->snapped(point));
         ++draws)
      point = encoding_->draw(random);
    return point;
  }

  [[nodiscard]] Evidence gather(const ExperimentState& state) const {
    std::set<std::pair<double, TrialId>> chosen;
    for (const auto& entry : ranking_.order() | std::views::take(model_.max_trials_fitted / 4))
      chosen.insert(entry);
    for (TrialId trial{std::ssize(trials_) - 1};
         trial.value >= 0 && chosen.size() < model_.max_trials_fitted; --trial.value) {
      if (!pending_.contains(trial)) chosen.emplace(-ranking_.merit(trial), trial);
    }
    Evidence evidence{.count = settled()};
    for (const auto& [loss, id] : chosen) evidence.outcomes.push_back(outcome_of(id));
    for (const TrialId id :
         pending_ | std::views::reverse | std::views::take(model_.max_trials_fitted / 2))
      rate(evidence.pending.emplace_back(outcome_of(id)), state.trial(id), state);
    std::vector<Evidence::Outcome*> all;
    for (auto* some : {&evidence.outcomes, &evidence.pending}) {
      for (Evidence::Outcome& each : *some) all.push_back(&each);
    }
    score_together(all);

    // Under scope "last", a pruned trial counts as no better than the worst complete one.
    double ceiling = HUGE_VAL;
    for (std::size_t i = 0; const auto& [loss, id] : chosen) {
      const double score = evidence.outcomes[i++].score;
      if (state.objective().ranks_by_last() && state.trial(id).is_complete() &&
          std::isfinite(score))
        ceiling = std::min(ceiling, std::nextafter(score, -HUGE_VAL));
    }
    for (std::size_t i = 0; const auto& [loss, id] : chosen) {
      double& score = evidence.outcomes[i++].score;
      if (!state.trial(id).is_complete()) score = std::min(score, ceiling);
    }
    std::ranges::stable_sort(evidence.outcomes, std::greater(), &Evidence::Outcome::score);
    if (trials_.size() < warned_trials) evidence.recalled = warm_start_.outcomes();
    return evidence;
  }

  // Where all of `wanted` have been tried: random points, and at last each config in turn.
  [[nodiscard]] Suggestion first_new(const std::vector<Point>& wanted, Random random) const {
    constexpr std::int64_t draws = 100;
    const std::int64_t size = encoding_->size();
    const std::int64_t attempts =
        saturating_sum(std::ssize(wanted) + draws, size == countless ? 0 : size);
    for (std::int64_t attempt = 0; attempt < attempts; ++attempt) {
      const std::int64_t beyond = attempt - std::ssize(wanted);
      Point point;
      if (beyond < 0) {
        point = wanted[static_cast<std::size_t>(attempt)];
      } else if (beyond < draws) {
        point = encoding_->draw(random);
      } else {
        point = encoding_->nth(beyond - draws);
      }
      Json config = encoding_->decode(point);
      if (!seen_.contains(fingerprint(config))) return Config(std::move(config));
    }
    return Exhausted{};
  }

  std::shared_ptr<const Encoding> encoding_;
  std::vector<Space> points_;
  Model model_;
  std::int64_t startup_;
  Random random_;

  std::unordered_set<std::size_t> seen_;
  std::vector<Evidence::Outcome> trials_;
  WarmStart warm_start_;
  std::shared_ptr<Fit> fit_;
  std::set<TrialId> pending_;
  // The others.
  Ranking ranking_;
  std::shared_ptr<std::vector<Point>> proposals_;
};

}  // namespace

std::vector<Point> best_first(std::vector<std::pair<double, Point>> candidates) {
  std::ranges::stable_sort(candidates, std::greater(), [](const auto& candidate) {
    return std::isnan(candidate.first) ? -HUGE_VAL : candidate.first;
  });
  std::vector<Point> points;
  points.reserve(candidates.size());
  for (auto& candidate : candidates) points.push_back(std::move(candidate.second));
  return points;
}

std::unique_ptr<Searcher> make_model_search(Options& options, const Problem& problem, Model model) {
  return std::make_unique<ModelSearch>(options, problem, std::move(model));
}

}  // namespace tune
