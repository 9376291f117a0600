#include "tune/commands/rerun/retrain.hpp"

#include <fmt/format.h>

#include <iostream>
#include <set>
#include <string>
#include <utility>

#include "tune/commands/run/config_warnings.hpp"
#include "tune/config/experiment_reader.hpp"
#include "tune/config/script_reader.hpp"
#include "tune/config/space_reader.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/views/confirmation.hpp"
#include "tune/views/front.hpp"
#include "tune/views/winners.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

struct Choice {
  Rerun rerun;
  /// Completes "trial 7".
  std::string_view reason;
};

// With several objectives, a trial that it has left out may be the one that the user wants.
bool speaks_for_front(const Confirmation& confirmation, const ExperimentState& state) {
  return !has_front(state) || std::ranges::all_of(pareto_front(state), [&](const Moment& each) {
    return confirmation.finalists.find(rerun_of(each, state)).has_value();
  });
}

Choice choose_winner(const Source& source) {
  auto confirmation = read_confirmation(source.snapshot());
  if (confirmation && !speaks_for_front(*confirmation, source.snapshot().state))
    confirmation.reset();
  if (const Rerun* winner = confirmation ? confirmation->settled_winner() : nullptr)
    return {.rerun = *winner, .reason = ", the confirmed winner,"};
  if (confirmation && !confirmation->is_outdated && !confirmation->race.is_complete) {
    throw UsageError(
        "the confirmation is not finished, so the winner is open. Finish it with `tune confirm`, "
        "or name the trial to retrain.");
  }
  if (confirmation && confirmation->race.front().size() <= 1)
    std::cerr << "tune: the confirmation is passed over. " << confirmation->verdict() << '\n';
  return {.rerun = source.rerun(expect_winner(source.snapshot().state, "Name the one to retrain.")),
          .reason = ", the search's best,"};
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
  if (find_path(before, path) != nullptr) return;
  for (const std::string& known : keys_of(leaves(before))) {
    if (!are_confusable(path, known)) continue;
    reject_config(
        "param_space." + path,
        fmt::format(R"(the trial has no such parameter. Did you mean "{}"?)", printable(known)));
  }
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

void announce(const Choice& choice, const std::set<std::string>& changed, const Spec& spec) {
  const Rerun& rerun = choice.rerun;
  std::string changes;
  bool may_be_length = false;
  for (const std::string& path : changed) {
    const Json* value = find_path(rerun.schedule.back().config.json(), path);
    if (value == nullptr) continue;
    changes += fmt::format(" {}={}", printable(path), brief(*value));
    may_be_length |= value->is_number_integer();
  }
  const bool has_own_stop = spec.is_assigned("/stop");
  std::cerr << fmt::format(
      "Retraining trial {}{} {}{}{}.{}\n", rerun.original(), choice.reason,
      has_own_stop ? "until the new stop" : "for " + counted(rerun.length(), "iteration"),
      changes.empty() ? "" : ", with", changes,
      may_be_length && !has_own_stop ? " To let it train for longer, also set stop=null." : "");
}

std::optional<std::string> find_flaw(const TrialState& trial, const ExperimentState& state) {
  if (trial.has_failed()) return std::nullopt;  // that is told as in any run
  if (trial.end_reason != EndReason::finished ||
      !trial.rerun->place_under(trial.inheritance).next_at)
    return find_bad_retraining(trial, state);
  return fmt::format(
      "the trainable ended after {} of the schedule's {} iterations, so its later configs were not "
      "trained.",
      trial.iteration(), trial.rerun->length());
}

}  // namespace

RunResult retrain(const RerunRequest& request, std::optional<TrialId> trial,
                  std::optional<std::int64_t> iteration, const std::filesystem::path& out) {
  const Source source(request);
  if (iteration && !trial) throw UsageError("an iteration goes with a trial.");
  Choice choice = trial ? Choice{.rerun = source.rerun(source.named_result(*trial, iteration))}
                        : choose_winner(source);
  Rerun& rerun = choice.rerun;
  const std::set<std::string> changed = edit_configs(source, rerun);

  // As a `stop`, its length can be changed now, or raised on a resume.
  Json settings = source.settings("retrain");
  settings["stop"] = {{"training_iteration", rerun.length()}};
  rerun.limit.reset();
  const Json space = std::exchange(settings["param_space"], rerun.schedule.back().config.json());
  Spec spec = source.edited(std::move(settings), true);
  spec.set({"param_space"}, space);
  spec.set({"rerun"}, rerun.json());
  check_are_passed(changed, spec, request.registry);
  check_destination(ExperimentDir(out), spec);

  if (!request.options.quiet) {
    announce(choice, changed, spec);
    source.warn_of_own_files();
  }
  RunResult result = source.run(spec, out, request.options);
  if (result.outcome.ending != Ending::completed) return result;
  if (const auto flaw = find_flaw(result.state.trials().front(), result.state))
    result.outcome = {.ending = Ending::failed, .error = *flaw};
  return result;
}

std::string describe_retraining(const RunResult& result) {
  if (result.outcome.ending != Ending::completed) return "";
  const TrialState& trial = result.state.trials().front();
  const Rerun& rerun = *trial.rerun;
  if (trial.end_reason != EndReason::finished || trial.iteration() >= rerun.length()) return "";
  return fmt::format(
      "tune: the trainable ended by itself after {}, and the original had {}. If it trained for "
      "longer than that, make it report as often as in the search, even with no metric.\n",
      counted(trial.iteration(), "result"), rerun.length());
}

}  // namespace tune
