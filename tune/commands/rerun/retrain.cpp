#include "tune/commands/rerun/retrain.hpp"

#include <fmt/format.h>

#include <iostream>
#include <set>
#include <string>
#include <utility>

#include "tune/commands/run/preflight.hpp"
#include "tune/config/script_reader.hpp"
#include "tune/config/space_reader.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/views/confirmation.hpp"
#include "tune/views/winners.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

Rerun choose(const Source& source, std::optional<TrialId> trial) {
  const ExperimentState& state = source.snapshot().state;
  if (!trial) {
    const auto confirmation = read_confirmation(source.snapshot());
    const Rerun* winner = confirmation ? confirmation->winner() : nullptr;
    if (winner != nullptr && confirmation->race.is_complete && !confirmation->is_outdated)
      return *winner;
    return source.rerun(expect_top(state, 1).front());
  }
  if (trial->value < 0 || trial->value >= std::ssize(state.trials()))
    throw UsageError(fmt::format("there is no trial {}.", *trial));
  const auto moment = best_of(state.trial(*trial), state);
  if (!moment) throw UsageError(fmt::format("trial {} has no result that can be ranked.", *trial));
  return source.rerun(*moment);
}

bool is_one_value(const Space& space) {
  if (const auto* list = std::get_if<Space::List>(&space.node()))
    return std::ranges::all_of(list->members, is_one_value);
  if (const auto* object = std::get_if<Space::Object>(&space.node()))
    return std::ranges::all_of(object->members, is_one_value);
  return std::holds_alternative<Space::Constant>(space.node());
}

// A slip here would train on the old data, and say nothing.
void check_change(const Json& before, const Json& after, const std::string& path) {
  const std::string key = path.substr(0, path.find('/'));
  const Json old_value = before.value(key, Json());
  if (is_one_value(read_node(old_value, "")) &&
      !is_one_value(read_node(after.value(key, Json()), "param_space." + key)))
    reject_config("param_space." + key, "a retraining searches nothing. Give it one value.");
  const std::vector<std::string> known = keys_of(leaves(before));
  if (find_path(before, path) == nullptr && is_misspelling(path, known))
    reject_config("param_space." + path,
                  "the trial has no such parameter. " + suggestion(path, known));
}

// Returns the paths of the parameters that change.
std::set<std::string> edit_configs(const Source& source, Rerun& rerun) {
  std::set<std::string> changed;
  for (Rerun::Part& part : rerun.schedule) {
    const Json before = part.config.json();
    const Json after = source.edited({{"param_space", before}}, true).document().at("param_space");
    for (const auto& member : before.items()) {
      if (after.contains(member.key())) continue;
      throw UsageError(
          "--set param_space would drop the tuned values. Set one parameter at a time, as in --set "
          "param_space.data=all.");
    }
    for (const auto& [path, value] : leaves(after)) {
      const Json* old_value = find_path(before, path);
      if (old_value != nullptr && is_identical(*old_value, *value)) continue;
      check_change(before, after, path);
      changed.insert(path);
    }
    part.config = Config(after);
  }
  return changed;
}

void check_are_passed(const std::set<std::string>& paths, const Spec& spec,
                      const Registry& registry) {
  const Experiment experiment = read_experiment(spec, registry);
  const auto& script = experiment.trainable.script;
  for (const std::string& path : paths) {
    if (!script || passes_parameter(*script, path) || may_read_tune_config(experiment)) continue;
    reject_config("param_space." + path,
                  fmt::format("none of the script's arguments has {{{}}}, so this would change "
                              "nothing. Add that too, with --set trainable.script=[...].",
                              printable(path)));
  }
}

void check_destination(const ExperimentDir& out, const Spec& spec) {
  const auto found = find_description(local_disk(), out);
  if (!found || found->config.value("rerun", Json()) == spec.document().at("rerun")) return;
  throw UsageError(
      fmt::format("{} holds another experiment. Retrain to a new directory.", out.root().string()));
}

}  // namespace

RunResult retrain(const RerunRequest& request, std::optional<TrialId> trial,
                  const std::filesystem::path& out) {
  const Source source(request);
  Rerun rerun = choose(source, trial);
  const std::set<std::string> changed = edit_configs(source, rerun);

  // As a `stop`, its length can be changed now, or raised on a resume.
  Json settings = source.settings("retrain");
  if (const auto limit = std::exchange(rerun.limit, {}))
    settings["stop"] = {{"training_iteration", *limit}};
  const Json space = std::exchange(settings["param_space"], rerun.schedule.back().config.json());
  Spec spec = source.edited(std::move(settings), true);
  spec.set({"param_space"}, space);
  spec.set({"rerun"}, rerun.json());
  check_are_passed(changed, spec, request.registry);
  check_destination(ExperimentDir(out), spec);

  if (!request.options.quiet) {
    std::string changes;
    for (const std::string& path : changed) {
      const Json* value = find_path(rerun.schedule.back().config.json(), path);
      if (value != nullptr) changes += fmt::format(" {}={}", printable(path), brief(*value));
    }
    std::cerr << fmt::format("Retraining trial {}, whose result took {}{}{}\n", rerun.original(),
                             counted(static_cast<double>(rerun.length()), "iteration"),
                             changes.empty() ? "" : ", with", changes);
  }
  RunResult result = source.run(spec, out, request.options);
  if (result.outcome.ending != Ending::completed) return result;
  const TrialState& ended = result.state.trials().front();
  if (ended.end_reason == EndReason::finished && rerun.place_under(ended.inheritance).next_at) {
    result.outcome = {.ending = Ending::failed,
                      .error = fmt::format("the trainable ended after {} of the schedule's {} "
                                           "iterations, so its later configs were not trained.",
                                           ended.iteration(), rerun.length())};
  }
  return result;
}

std::string describe_retraining(const RunResult& result) {
  if (result.outcome.ending != Ending::completed) return "";
  const TrialState& trial = result.state.trials().front();
  if (trial.status != TrialStatus::terminated) return "";
  const Rerun& rerun = *trial.rerun;
  if (trial.end_reason == EndReason::finished && trial.iteration() < rerun.length()) {
    return fmt::format(
        "tune: the trainable ended by itself after {}, and the original had {}. tune measures a "
        "training's length in results, so report as often as in the search, even if with no "
        "metric.\n",
        counted(static_cast<double>(trial.iteration()), "result"), rerun.length());
  }
  if (trial.end_reason == EndReason::finished || !trial.checkpoints.empty()) return "";
  return fmt::format(
      "tune: the trial has no checkpoint, and was ended after {}. If it saves only after a later "
      "one, it has saved nothing: track its state, or give it a higher stop.training_iteration.\n",
      counted(static_cast<double>(trial.iteration()), "iteration"));
}

}  // namespace tune
