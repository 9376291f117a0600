#include "tune/views/terminal/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "tune/core/lineage.hpp"
#include "tune/core/text.hpp"
#include "tune/views/terminal/schedule.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

std::optional<std::string> path_in_journal(const Moment& moment, const ExperimentDir& dir) {
  const Checkpoint* checkpoint = moment.checkpoint();
  if (checkpoint == nullptr) return std::nullopt;
  return dir.checkpoint(moment.trial->id, checkpoint->id);
}

std::optional<std::string> checkpoint_of(const Moment& moment, const ExperimentDir& dir) {
  return missing_checkpoint(moment, dir) ? std::nullopt : path_in_journal(moment, dir);
}

std::string describe(const Moment& moment, const Objective& objective, const ExperimentDir& dir) {
  std::string text =
      fmt::format("{} {}, from trial {} at iteration {}\n  config:     {}\n  metrics:    {}\n",
                  printable(objective.metric), brief_metric(moment.result, objective),
                  moment.trial->id, moment.result->iteration, brief_pairs(moment.config().json()),
                  brief_pairs(moment.result->metrics));
  if (const auto& summary = moment.trial->summary; summary && summary.get() != moment.result) {
    text += fmt::format("  summary:    {}\n", brief_pairs(summary->metrics));
  }
  if (const auto path = checkpoint_of(moment, dir)) {
    text += fmt::format("  checkpoint: {}\n", printable(*path, 1000));
  }
  return text;
}

Json as_json(const Moment& moment, const ExperimentDir& dir) {
  const auto checkpoint = checkpoint_of(moment, dir);
  return {{"trial", moment.trial->id.value},
          {"config", moment.config().json()},
          {"training_iteration", moment.result->iteration},
          {"metrics", moment.result->metrics},
          {"checkpoint", checkpoint ? Json(*checkpoint) : Json()}};
}

std::optional<Moment> stand_in_for(const Moment& best, const ExperimentState& state) {
  if (best.checkpoint() != nullptr) return std::nullopt;
  return state.best(Scope::checkpointed);
}

}  // namespace

std::optional<std::string> missing_checkpoint(const Moment& moment, const ExperimentDir& dir) {
  auto path = path_in_journal(moment, dir);
  std::error_code unreachable;
  if (path && std::filesystem::is_directory(*path, unreachable)) return std::nullopt;
  return path;
}

std::string describe_best(const Moment& best, const ExperimentState& state,
                          const ExperimentDir& dir) {
  std::string text = "Best: " + describe(best, state.objective(), dir);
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
  const auto best = state.best();
  if (!best) return "";
  std::string text = describe_best(*best, state, dir);
  const bool is_by_last = state.objective().scope == Scope::last;
  const auto other = state.best(is_by_last ? Scope::all : Scope::last);
  if (other && other->trial != best->trial) {
    text += is_by_last ? "Of all results (--scope all): " : "Of the final results (--scope last): ";
    text += describe(*other, state.objective(), dir);
  }
  return text;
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
