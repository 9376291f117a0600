#include "tune/views/terminal/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "tune/core/lineage.hpp"
#include "tune/core/rerun.hpp"
#include "tune/core/text.hpp"
#include "tune/views/front.hpp"
#include "tune/views/terminal/schedule.hpp"
#include "tune/views/winners.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

std::string describe(const Moment& moment, const Objective& objective, const ExperimentDir& dir) {
  std::string text = fmt::format(
      "{}, from trial {} at iteration {}\n  config:     {}\n  metrics:    {}\n",
      named_metrics(*moment.result, objective), moment.trial->id, moment.result->iteration,
      brief_pairs(moment.config().json()), brief_pairs(moment.result->metrics));
  if (const auto& summary = moment.trial->summary; summary && summary.get() != moment.result) {
    text += fmt::format("  summary:    {}\n", brief_pairs(summary->metrics));
  }
  if (const auto path = checkpoint_on_disk(moment, dir)) {
    text += fmt::format("  checkpoint: {}\n", printable(path->string(), 1000));
  }
  return text;
}

Json as_json(const Moment& moment, const ExperimentDir& dir) {
  const auto checkpoint = checkpoint_on_disk(moment, dir);
  return {{"trial", moment.trial->id.value},
          {"config", moment.config().json()},
          {"training_iteration", moment.result->iteration},
          {"metrics", moment.result->metrics},
          {"checkpoint", checkpoint ? Json(*checkpoint) : Json()}};
}

// For any but the experiment's best, it comes from the same trial.
std::optional<Moment> stand_in_for(const Moment& best, const ExperimentState& state) {
  if (best.checkpoint() != nullptr) return std::nullopt;
  const auto is_led_by_it = [&](Scope scope) {
    const auto leader = state.best(scope);
    return leader && leader->result == best.result;
  };
  if (!has_front(state) && (is_led_by_it(Scope::all) || is_led_by_it(Scope::last)))
    return state.best(Scope::checkpointed);
  const auto own = best_of(*best.trial, state, Scope::checkpointed);
  return own && !state.objective().is_broken_by(*own->result) ? own : std::nullopt;
}

std::string table_of(const std::vector<Moment>& moments, const ExperimentState& state,
                     const ExperimentDir& dir, bool is_ranked) {
  std::vector<const Config*> configs;
  configs.reserve(moments.size());
  for (const Moment& moment : moments) configs.push_back(&moment.config());
  const auto parameters = varying_parameters(configs);
  std::vector<std::vector<std::string>> rows{{is_ranked ? "rank" : "", "trial", "iteration"}};
  add_cells(rows.front(), metric_headings(state));
  for (const std::string& path : parameters) rows.front().push_back(printable(path, 40));
  rows.front().emplace_back("checkpoint");
  for (const Moment& moment : moments) {
    rows.push_back({is_ranked ? fmt::to_string(rows.size()) : "", fmt::to_string(moment.trial->id),
                    fmt::to_string(moment.result->iteration)});
    add_cells(rows.back(), brief_metrics(moment.result, state.objective()));
    add_parameters(rows.back(), moment.config(), parameters);
    const auto saved = checkpoint_on_disk(moment, dir);
    rows.back().push_back(saved ? saved->lexically_relative(dir.root()).string() : "-");
  }
  return table(rows);
}

}  // namespace

std::string describe_best(const Moment& best, const ExperimentState& state,
                          const ExperimentDir& dir) {
  const char* title = has_front(state) ? "Result: " : "Best: ";
  if (state.objective().is_broken_by(*best.result)) title = "Not feasible: ";
  std::string text = title + describe(best, state.objective(), dir);
  if (const auto stretches = lineage(best, state); stretches.size() > 1) {
    text +=
        "That config alone does not give this result. It comes from a schedule, which `tune "
        "replay` trains again:\n" +
        describe_schedule(stretches);
  }
  if (const auto saved = stand_in_for(best, state)) {
    text += "Best with a checkpoint: " + describe(*saved, state.objective(), dir);
  }
  return text;
}

std::string describe_winners(const ExperimentState& state, const ExperimentDir& dir) {
  const std::vector<Moment> top = top_of(state, 1);
  if (top.empty()) return "";
  if (has_front(state)) {
    constexpr std::size_t most_rows = 20;
    const std::vector<Moment> front = pareto_front(state);
    if (front.size() <= most_rows) return describe_front(front, state, dir);
    return fmt::format("Pareto front: {}. To list them: tune best {}\n", describe_length(front),
                       printable(shell_word(dir.root()), 1000));
  }
  std::string text = describe_best(top.front(), state, dir);
  const bool is_by_last = state.objective().ranks_by_last();
  const auto other = state.best(is_by_last ? Scope::all : Scope::last);
  if (other && other->trial != top.front().trial) {
    text += is_by_last ? "Of all results (--scope all): " : "Of the final results (--scope last): ";
    text += describe(*other, state.objective(), dir);
  }
  return text;
}

std::string describe_top(const std::vector<Moment>& moments, const ExperimentState& state,
                         const ExperimentDir& dir) {
  return table_of(moments, state, dir, true);
}

std::string describe_front(const std::vector<Moment>& front, const ExperimentState& state,
                           const ExperimentDir& dir) {
  const auto is_cloned = [&](const Moment& each) { return lineage(each, state).size() > 1; };
  return fmt::format("Pareto front, to {}: {}\n{}{}", describe_goals(state.objective()),
                     describe_length(front), table_of(front, state, dir, false),
                     std::ranges::any_of(front, is_cloned)
                         ? "Some come from a PBT schedule, and not from their config alone. "
                           "`tune best --trial ID` shows it.\n"
                         : "");
}

std::string describe_lead(const std::vector<Moment>& leading, const ExperimentState& state) {
  const auto [trial, result] = leading.front();
  const std::string values = named_metrics(*result, state.objective());
  if (state.objective().is_broken_by(*result))
    return fmt::format("none feasible; nearest {} (trial {})", values, trial->id);
  if (has_front(state)) return "front of " + describe_length(leading);
  return fmt::format("best {} (trial {})", values, trial->id);
}

std::string suggest_confirming(const ExperimentState& state, const ExperimentDir& dir) {
  constexpr std::size_t fewest = 10;
  if (std::error_code gone; state.trials().size() < fewest ||
                            purpose_of(state) != Purpose::search ||
                            std::filesystem::exists(dir.confirmation(), gone))
    return "";
  return fmt::format(
      "The best of {} trials is partly the luckiest. To test {} on fresh seeds: tune confirm {}\n",
      state.trials().size(), has_front(state) ? "five along the front" : "the best five",
      printable(shell_word(dir.root()), 1000));
}

Json best_as_json(const Moment& best, const ExperimentState& state, const ExperimentDir& dir) {
  Json json = as_json(best, dir);
  if (const auto stretches = lineage(best, state); stretches.size() > 1)
    json["schedule"] = schedule_as_json(stretches);
  if (const auto saved = stand_in_for(best, state)) {
    json["best_with_checkpoint"] = as_json(*saved, dir);
  }
  return json;
}

std::string describe_errors(const ExperimentState& state, const ExperimentDir& dir) {
  constexpr std::size_t most = 8;
  std::map<std::string, std::vector<TrialId>> by_cause;
  for (const TrialState& trial : state.trials()) {
    if (trial.status == TrialStatus::error) {
      by_cause["failed: " + headline(trial.error)].push_back(trial.id);
    } else if (!trial.error_after_limit.empty()) {
      by_cause["reached the limit, but then failed: " + headline(trial.error_after_limit)]
          .push_back(trial.id);
    }
  }
  std::vector<std::pair<std::string, std::vector<TrialId>>> groups(by_cause.begin(),
                                                                   by_cause.end());
  std::ranges::stable_sort(groups, std::greater(),
                           [](const auto& group) { return group.second.size(); });

  std::string text;
  for (const auto& [cause, trials] : std::span(groups).first(std::min(groups.size(), most))) {
    text +=
        fmt::format("Trial{} {}{} {}\n  see {}\n  to repeat it: tune debug {} {}\n",
                    trials.size() == 1 ? "" : "s",
                    fmt::join(std::span(trials).first(std::min(trials.size(), most)), ", "),
                    trials.size() > most ? fmt::format(" and {} more", trials.size() - most) : "",
                    cause, printable(dir.error(trials.front()).string(), 1000),
                    printable(shell_word(dir.root()), 1000), trials.front());
  }
  if (groups.size() > most) {
    text += fmt::format("Other causes: {}. `tune status --json` lists them all.\n",
                        groups.size() - most);
  }
  return text;
}

}  // namespace tune
