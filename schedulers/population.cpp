#include "schedulers/population.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "tune/core/pareto.hpp"

namespace tune {
namespace {

struct Ranked {
  std::pair<double, std::uint64_t> merit_and_lot;
  const TrialState* trial;
  const PerturbationPoint* point;

  [[nodiscard]] bool has_diverged() const { return !point->mark.rating.is_finite(); }
};

}  // namespace

Population::Population(Options& options, const Problem& problem, Traits traits)
    : traits_(std::move(traits)),
      clock_(options),
      quantile_fraction_(options.number("quantile_fraction", at_least(0), 0.25)),
      is_synchronous_(options.flag("synch", false)),
      random_(Random(problem.seed).split("population")) {
  if (quantile_fraction_ > 0.5) {
    reject_value(options.place_of("quantile_fraction"), "a number from 0 to 0.5",
                 quantile_fraction_);
  }
  if (problem.num_samples == countless) {
    reject_config("num_samples", "it is the size of the population, so it needs a limit.");
  }
  traits_.metrics = {clock_.time_attr};
  traits_.needs_checkpoints = problem.num_samples > 1 || problem.space.grid_size() > 1;
  if (traits_.needs_checkpoints && quantile_fraction_ > 0) {
    traits_.first_exploit = {.time_attr = clock_.time_attr,
                             .t = std::max(clock_.interval, clock_.burn_in)};
  }
}

void Population::on_trial_created(const TrialCreated& /*fact*/, const ExperimentState& /*state*/) {
  members_.emplace_back();
}

void Population::on_trial_started(const TrialStarted& fact, const ExperimentState& state) {
  const TrialState& trial = state.trial(fact.trial);
  const auto t = trial.progress.last ? trial.progress.last->number(clock_.time_attr) : std::nullopt;
  edit(fact.trial).go_back(trial.iteration(), t.value_or(0), fact.donor.has_value());
  donor_of_.erase(fact.trial);
}

void Population::on_result_reported(const ResultReported& fact, const ExperimentState& state) {
  edit(fact.trial).take_result(fact.result, state.objective(), clock_);
}

void Population::on_trial_exploited(const TrialExploited& fact, const ExperimentState& state) {
  const Result& scored = *state.find({.trial = fact.donor, .id = fact.checkpoint})->progress.last;
  edit(fact.trial)
      .inherit({.t = scored.number(clock_.time_attr).value_or(0),
                .rating = state.objective().rate(scored).value_or(Rating())});
  donor_of_.erase(fact.trial);
}

void Population::on_trials_woken(const TrialsWoken& fact, const ExperimentState& /*state*/) {
  for (const TrialId trial : fact.trials) {
    edit(trial).pass();
    held_.erase(trial);
  }
}

Decision Population::decide(const TrialState& trial, const ExperimentState& state) {
  if (is_alone() || member(trial.id).open_point() == nullptr) return Continue{};
  if (is_in_step()) return Pause{};
  choose_donors({trial.id}, state);
  if (donor_of_.contains(trial.id)) return Pause{.saves = false};
  return Save{};
}

std::optional<Scheduler::Limit> Population::next_decision(const TrialState& trial) const {
  return Limit{.time_attr = clock_.time_attr,
               .t = member(trial.id).next_point(trial.iteration(), clock_)};
}

// A member whose point was not saved has to train up to it again, unless that state is to be
// replaced anyway.
bool Population::hold(const TrialState& trial, const ExperimentState& /*state*/) {
  const PerturbationPoint* point = member(trial.id).open_point();
  if (is_alone() || point == nullptr) return false;
  const bool has_donor = donor_of_.contains(trial.id);
  if (!has_donor && !point->inherited && trial.checkpoint_at(point->iteration) == nullptr)
    return false;
  held_.insert(trial.id);
  if (!has_donor) unranked_.insert(trial.id);
  return true;
}

// Every exploit comes before the one Wake. So after a kill in between, the same members are held at
// the same points, and a synchronous round is ranked as it was before.
std::optional<Action> Population::act(const ExperimentState& state, bool is_settled) {
  if (is_in_step() && !is_settled) return std::nullopt;
  if (!unranked_.empty()) choose_donors(std::exchange(unranked_, {}), state);
  std::erase_if(donor_of_,
                [&](const auto& entry) { return state.find(entry.second.source) == nullptr; });

  if (const auto proposal = std::exchange(proposal_, {});
      proposal && donor_of_.contains(proposal->trial)) {
    return Exploit{.trial = proposal->trial,
                   .source = donor_of_.at(proposal->trial).source,
                   .config = *proposal->config};
  }
  for (const auto& [trial, donor] : donor_of_) {
    if (held_.contains(trial)) return exploit(trial, donor, state);
  }
  return Wake{{held_.begin(), held_.end()}};
}

std::vector<CheckpointName> Population::pinned(const ExperimentState& state) const {
  std::vector<CheckpointName> names;
  for (const TrialState& trial : state.trials()) {
    if (trial.has_ended()) continue;
    if (const PerturbationPoint* point = member(trial.id).standing(trial)) {
      names.push_back({.trial = trial.id, .id = trial.checkpoint_at(point->iteration)->id});
    }
    if (const auto chosen = donor_of_.find(trial.id); chosen != donor_of_.end())
      names.push_back(chosen->second.source);
  }
  return names;
}

const Member& Population::member(TrialId trial) const {
  return members_.at(static_cast<std::size_t>(trial.value));
}

Member& Population::edit(TrialId trial) {
  return members_.at(static_cast<std::size_t>(trial.value));
}

Random Population::random_at(TrialId trial, const PerturbationPoint& point) const {
  return random_.split(static_cast<std::uint64_t>(trial.value))
      .split(static_cast<std::uint64_t>(point.iteration));
}

// `arrivals` are ranked by the points that they have come to, and the rest by their standings.
void Population::choose_donors(const std::set<TrialId>& arrivals, const ExperimentState& state) {
  std::vector<Ranked> ranking;
  std::vector<Rating> ratings;
  for (const TrialState& trial : state.trials()) {
    const Member& each = member(trial.id);
    const PerturbationPoint* point =
        arrivals.contains(trial.id) ? each.open_point() : each.standing(trial);
    if (point == nullptr || !keeps_its_config(trial)) continue;
    ratings.push_back(point->mark.rating);
    ranking.push_back({.merit_and_lot = {0, random_at(trial.id, *point).split("tie").bits()},
                       .trial = &trial,
                       .point = point});
  }
  for (std::size_t i = 0; const double merit : merits_of(ratings))
    ranking[i++].merit_and_lot.first = merit;
  std::ranges::sort(ranking, {}, &Ranked::merit_and_lot);
  const double share = std::ceil((static_cast<double>(ranking.size()) * quantile_fraction_) - 1e-9);
  const std::size_t quantile =
      std::min(static_cast<std::size_t>(std::max(share, 0.0)), ranking.size() / 2);

  std::vector<Ranked> best;
  for (const Ranked& each : std::span(ranking).last(quantile)) {
    if (!each.has_diverged() && each.trial->checkpoint_at(each.point->iteration) != nullptr)
      best.push_back(each);
  }
  for (std::size_t place = 0; place < ranking.size() && !best.empty(); ++place) {
    const Ranked& loser = ranking[place];
    if (place >= quantile && !loser.has_diverged()) break;
    if (!arrivals.contains(loser.trial->id) || loser.point->inherited ||
        loser.point->mark.t < clock_.burn_in)
      continue;
    const Ranked& donor =
        best[random_at(loser.trial->id, *loser.point).split("donor").below(best.size())];
    const std::int64_t iteration = donor.point->iteration;
    donor_of_[loser.trial->id] = {
        .source = {.trial = donor.trial->id, .id = donor.trial->checkpoint_at(iteration)->id},
        .config = donor.trial->config_at(iteration),
        .mark = donor.point->mark};
  }
}

Action Population::exploit(TrialId trial, const Donor& donor, const ExperimentState& state) {
  Exploration exploration =
      explore(donor, state, random_at(trial, *member(trial).open_point()).split("explore"));
  if (auto* config = std::get_if<Config>(&exploration)) {
    return Exploit{.trial = trial, .source = donor.source, .config = std::move(*config)};
  }
  proposal_ = {.trial = trial, .config = std::make_shared<Config>()};
  return Compute{[config = proposal_->config, propose = std::get<1>(std::move(exploration))] {
    *config = propose();
  }};
}

}  // namespace tune
