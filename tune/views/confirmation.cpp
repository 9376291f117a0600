#include "tune/views/confirmation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <ranges>

#include "tune/core/text.hpp"
#include "tune/store/description.hpp"
#include "tune/views/front.hpp"
#include "tune/views/winners.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

// A race's scores are signed so that higher is better. Adding 0 turns -0 into 0.
std::optional<double> as_metric(std::optional<double> score, const Objective& objective) {
  if (!score || std::isnan(*score)) return std::nullopt;
  return (objective.maximise ? *score : -*score) + 0.0;
}

Json or_null(std::optional<double> value) { return value ? from_number(*value) : Json(); }

std::string figure(std::optional<double> value, int digits = 6) {
  return value ? fmt::format("{:.{}g}", *value, digits) : "-";
}

// As in "trials 3, 7".
std::string trials_at(const std::vector<std::size_t>& places, const Confirmation& confirmation) {
  std::vector<TrialId> trials;
  trials.reserve(places.size());
  for (const std::size_t place : places) trials.push_back(confirmation.trial_at(place));
  return fmt::format("trial{} {}", trials.size() > 1 ? "s" : "", fmt::join(trials, ", "));
}

std::string describe_breaches(const Confirmation& confirmation) {
  const Race& race = confirmation.race;
  std::vector<std::size_t> beyond;
  for (std::size_t place = 0; place < race.standings.size(); ++place) {
    if (race.standings[place].violation() > 0) beyond.push_back(place);
  }
  std::vector<std::size_t> near = race.front();
  std::erase_if(near, [&](std::size_t place) {
    return race.standings[place].averages.value_or(Averages()).breaches == 0;
  });
  std::string text;
  if (!beyond.empty())
    text += fmt::format(" The means of {} break the constraints.", trials_at(beyond, confirmation));
  if (!near.empty())
    text += fmt::format(" Some runs of {} break the constraints.", trials_at(near, confirmation));
  return text;
}

// For a race that is complete, with several objectives.
std::string describe_front(const Confirmation& confirmation) {
  const Race& race = confirmation.race;
  const std::vector<std::size_t> front = race.front();
  std::vector<std::size_t> dominated;
  for (std::size_t place = 0; place < race.standings.size(); ++place) {
    const Standing& each = race.standings[place];
    if (each.mean && each.violation() == 0 && std::ranges::count(front, place) == 0)
      dominated.push_back(place);
  }
  return fmt::format(
      "By the means on {}, the Pareto front holds {}{}.{}",
      counted(confirmation.finalists.seeds, "fresh seed"), trials_at(front, confirmation),
      dominated.empty() ? "" : ", but not " + trials_at(dominated, confirmation),
      race.ignores_seeds() ? " Every seed gave the same scores. If your training has any "
                             "randomness, seed that from trial.seed, or pass a script {trial_seed}."
                           : "");
}

// For a race that is complete and has a winner.
std::string describe_lead(const Confirmation& confirmation) {
  const auto& [objective, finalists, race, is_outdated] = confirmation;
  const auto trial_at = [&](std::size_t place) { return confirmation.trial_at(place); };
  const auto mean_at = [&](std::size_t place) {
    return figure(as_metric(race.standings[place].mean, objective));
  };
  const std::string lead = fmt::format("mean {} {} on {}", printable(objective.metric), mean_at(0),
                                       counted(finalists.seeds, "fresh seed"));
  if (race.ignores_seeds()) {
    return fmt::format(
        "Trial {} leads, with {}. But every seed gave the same scores, so this cannot tell luck "
        "from merit. If your training has any randomness, such as a split, seed that from "
        "trial.seed, or pass a script {{trial_seed}}.",
        trial_at(0), lead);
  }
  if (race.standings.size() == 1 || race.standings[1].violation() > 0) {
    return fmt::format("Trial {} has {}. There is no other config to compare it with.", trial_at(0),
                       lead);
  }
  if (race.is_decided()) {
    return fmt::format(
        "Trial {} wins, with {}. Its lead over the runner-up, trial {} with {}, is too large to be "
        "luck.",
        trial_at(0), lead, trial_at(1), mean_at(1));
  }
  for (const std::size_t place : race.rivals) {
    if (race.standings[place].mean <= race.standings.front().mean) continue;
    return fmt::format(
        "Trial {} leads, with {}, but only because it is steadier. Trial {} has the better mean, "
        "{}, and {} that failed or diverged.",
        trial_at(0), lead, trial_at(place), mean_at(place),
        counted(race.standings[place].mishaps(), "run"));
  }
  return fmt::format(
      "Trial {} leads, with {}, but it cannot be told from {}: the difference may be luck. "
      "It is still the best bet, and more seeds would tell more.",
      trial_at(0), lead, trials_at(race.rivals, confirmation));
}

// Whether the search has gone on to results that the finalists were not chosen among.
bool is_overtaken(const Finalists& finalists, const ExperimentState& search) {
  const auto is_finalist = [&](const Moment& each) {
    return finalists.find(rerun_of(each, search)).has_value();
  };
  if (!has_front(search)) return !std::ranges::all_of(top_of(search, 1), is_finalist);
  return !finalists.are_named &&
         std::ranges::count_if(pareto_front(search), is_finalist) < std::ssize(finalists.reruns);
}

}  // namespace

TrialId Confirmation::trial_at(std::size_t place) const {
  return finalists.reruns[race.standings[place].finalist].original();
}

const Rerun* Confirmation::winner() const {
  return race.has_winner() ? &finalists.reruns[race.standings.front().finalist] : nullptr;
}

const Rerun* Confirmation::settled_winner() const {
  return race.is_complete && !is_outdated ? winner() : nullptr;
}

std::string Confirmation::verdict() const {
  if (!race.is_complete) {
    return fmt::format(
        "The confirmation is not finished: {} of {} have run. `tune confirm` goes on with it.",
        race.standings.front().scores.size(), counted(finalists.seeds, "seed"));
  }
  if (!race.standings.front().mean)
    return fmt::format("No finalist had a finite {} on a fresh seed.", printable(objective.metric));
  if (race.front().empty())
    return "On fresh seeds, the means of every finalist break the constraints.";
  std::string text = objective.has_several() ? describe_front(*this) : describe_lead(*this);
  if (race.standings.front().finalist > 0 && !objective.has_several())
    text += fmt::format(" The search had ranked trial {} first.", finalists.reruns[0].original());
  text += describe_breaches(*this);
  const auto lacks_scores = [](const Standing& each) { return each.failed + each.diverged > 0; };
  if (std::ranges::any_of(race.standings, lacks_scores))
    text += " The means leave out the runs that failed or diverged.";
  if (is_outdated) {
    text += finalists.are_named
                ? " This did not test the search's best result."
                : " The search has a new best result since, which this did not test.";
  }
  return text;
}

std::vector<std::vector<std::string>> Confirmation::rows() const {
  std::vector<const Config*> configs;
  configs.reserve(finalists.reruns.size());
  for (const Rerun& each : finalists.reruns) configs.push_back(&each.schedule.back().config);
  const auto parameters = varying_parameters(configs);

  std::vector<std::vector<std::string>> rows{
      {"trial", "iterations", "in the search", "mean", "standard error", "runs"}};
  const std::vector<std::string> metrics = objective.metrics();
  if (objective.is_tradeoff()) rows.front()[3] += ' ' + printable(objective.metric, 40);
  for (const std::string& metric : metrics | std::views::drop(1))
    rows.front().push_back("mean " + printable(metric, 40));
  for (const std::string& path : parameters) rows.front().push_back(printable(path, 40));
  for (const Standing& each : race.standings) {
    const Rerun& rerun = finalists.reruns[each.finalist];
    rows.push_back(
        {fmt::to_string(rerun.original()), fmt::to_string(rerun.length()),
         figure(finalists.search_scores[each.finalist]), figure(as_metric(each.mean, objective)),
         figure(each.standard_error, 4),
         fmt::format("{}{}{}{}", each.scores.size(),
                     each.diverged > 0 ? fmt::format(", {} diverged", each.diverged) : "",
                     each.failed > 0 ? fmt::format(", {} failed", each.failed) : "",
                     each.is_dropped ? ", dropped" : "")});
    for (std::size_t k = 1; k < metrics.size(); ++k) {
      const auto& [mean, error] = each.averages.value().estimates[k];
      rows.back().push_back(figure(mean) + (error > 0 ? " ± " + figure(error, 2) : ""));
    }
    add_parameters(rows.back(), *configs[each.finalist], parameters);
  }
  return rows;
}

std::string Confirmation::describe() const {
  auto indented = rows();
  for (auto& row : indented) row.insert(row.begin(), "");
  return fmt::format("Confirmation: {}\n{}", verdict(), table(indented));
}

Json Confirmation::json() const {
  Json trials = Json::array();
  for (const Standing& each : race.standings) {
    const Rerun& rerun = finalists.reruns[each.finalist];
    Json scores = Json::array();
    for (const auto& score : each.scores) scores.push_back(or_null(as_metric(score, objective)));
    trials.push_back({{"trial", rerun.original().value},
                      {"config", rerun.schedule.back().config.json()},
                      {"training_iteration", rerun.schedule.back().to},
                      {"search_score", from_number(finalists.search_scores[each.finalist])},
                      {"runs", each.scores.size()},
                      {"scores", std::move(scores)},
                      {"mean", or_null(as_metric(each.mean, objective))},
                      {"standard_error", or_null(each.standard_error)},
                      {"dropped", each.is_dropped}});
    if (!each.averages) continue;
    trials.back()["feasible"] = each.averages->rating.is_feasible();
    for (std::size_t k = 0; const std::string& metric : objective.metrics()) {
      const auto& [mean, error] = each.averages->estimates[k++];
      trials.back()["metrics"][metric] = {{"mean", or_null(mean)},
                                          {"standard_error", or_null(error)}};
    }
  }
  Json front = Json::array();
  for (const std::size_t place : race.front()) front.push_back(trial_at(place).value);
  const Rerun* leader = winner();
  return {{"winner", leader != nullptr ? Json(leader->original().value) : Json()},
          {"front", std::move(front)},
          {"decided", race.is_decided()},
          {"complete", race.is_complete},
          {"outdated", is_outdated},
          {"verdict", verdict()},
          {"trials", std::move(trials)}};
}

std::optional<Confirmation> read_confirmation(const Snapshot& snapshot) try {
  if (snapshot.config.contains("confirm")) {
    Finalists finalists = Finalists::from_json(snapshot.config.at("confirm"));
    Race race = finalists.race_in(snapshot.state);
    return Confirmation{.objective = snapshot.state.objective(),
                        .finalists = std::move(finalists),
                        .race = std::move(race)};
  }
  const ExperimentDir inner(snapshot.dir.confirmation());
  if (!local_disk().look_up(inner.description())) return std::nullopt;
  auto confirmation = read_confirmation(read_snapshot(inner));
  if (confirmation)
    confirmation->is_outdated = is_overtaken(confirmation->finalists, snapshot.state);
  return confirmation;
} catch (const Error& error) {
  std::cerr << "tune: the confirmation cannot be read: " << printable_lines(error.what()) << '\n';
  return std::nullopt;
}

}  // namespace tune
