// The commands that run a trainable outside an experiment: verify and replay.

#include <fmt/format.h>

#include <array>
#include <iostream>

#include "tools/programs/cli/commands.hpp"
#include "tools/programs/cli/operands.hpp"
#include "tune/commands/replay/replay.hpp"
#include "tune/commands/run/preflight.hpp"
#include "tune/commands/verify/baseline.hpp"
#include "tune/commands/verify/verify.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/views/terminal/schedule.hpp"
#include "tune/views/wording.hpp"

namespace tune::cli {
namespace {

void print(const Finding& finding) {
  constexpr std::array labels{"ok", "FAILED", "unclear", "skipped"};
  std::cout << fmt::format("{:<8}{}\n", labels.at(static_cast<std::size_t>(finding.kind)),
                           finding.check);
  for (std::string_view rest = finding.detail; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    std::cout << fmt::format("{:<8}{}\n", "", printable(line, 1000));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  std::cout.flush();
}

Moment moment_to_replay(const Snapshot& snapshot, const Arguments& arguments) {
  const TrialState& trial = snapshot.state.trial(trial_of(arguments, snapshot));
  const Result* result = snapshot.state.ranked_result(trial, arguments.scope);
  // One that diverged can still be replayed to its end.
  if (result == nullptr && arguments.scope == Scope::last) result = trial.reported.last.get();
  if (result == nullptr) {
    throw UsageError(
        fmt::format("trial {} has no result to replay{}.", trial.id,
                    trial.reported.last ? " that can be ranked. Try --scope last" : ""));
  }
  return {.trial = &trial, .result = result};
}

// A trainable that was given to `tune.run` has no config but the one in its directory.
Experiment experiment_to_verify(Arguments arguments) {
  const ExperimentDir dir(arguments.config);
  if (std::error_code gone; !std::filesystem::exists(dir.description(), gone))
    return prepare_experiment(spec_from_config(arguments), built_in_registry());
  arguments.run.dir = dir.root();
  return prepare_experiment(spec_from_dir(arguments), built_in_registry(), dir, false);
}

void refuse_idle_changes(const std::vector<std::string>& assignments) {
  for (const std::string& assignment : assignments) {
    const std::string key = assignment.substr(0, assignment.find_first_of(".="));
    for (const char* settled :
         {"param_space", "search", "warm_start", "scheduler", "stop", "metric", "mode", "scope"}) {
      if (key != settled) continue;
      throw UsageError(fmt::format(
          "--set {} would change nothing: a replay takes its configs and steps from the journal.",
          key));
    }
  }
}

}  // namespace

int verify_command(const Arguments& arguments) {
  const Experiment experiment = experiment_to_verify(arguments);
  check_restore(experiment);
  bool has_failed = false;
  verify(experiment, find_capacity(experiment.resources, arguments.run), arguments.steps,
         [&](const Finding& finding) {
           print(finding);
           has_failed = has_failed || finding.kind == Finding::Kind::failed;
         });
  return has_failed ? exit_failed : 0;
}

int replay_command(const Arguments& arguments) {
  refuse_idle_changes(arguments.assignments);
  const Snapshot snapshot = read_snapshot(ExperimentDir(arguments.run.dir));
  const Moment moment = moment_to_replay(snapshot, arguments);
  const auto stretches = lineage(moment, snapshot.state);
  const Experiment experiment =
      prepare_experiment(spec_from_dir(arguments), built_in_registry(), snapshot.dir, false);
  check_restore(experiment);
  const Objective& objective = snapshot.state.objective();
  const std::string metric = printable(objective.metric);

  const bool is_final_summary = moment.result == moment.trial->summary.get() &&
                                moment.result->iteration == moment.trial->result_count();
  const Replayed replayed = replay(
      experiment, find_capacity(experiment.resources, arguments.run), stretches, is_final_summary,
      snapshot.dir.replay(moment.trial->id), [&](const Stretch& stretch, const Result& result) {
        if (arguments.run.quiet) return;
        std::cerr << fmt::format("as trial {}, iterations {} to {}: {} {}\n", stretch.trial,
                                 stretch.from + 1, stretch.to, metric,
                                 brief_metric(&result, objective));
      });

  const Json now = value_of(replayed.result, objective.metric);
  const Json then = value_of(*moment.result, objective.metric);
  if (arguments.json) {
    std::cout << to_text(
                     {{"trial", moment.trial->id.value},
                      {"config", moment.config().json()},
                      {"training_iteration", replayed.result.iteration},
                      {"metrics", replayed.result.metrics},
                      {"original_metrics", moment.result->metrics},
                      {"checkpoint",
                       replayed.checkpoint.empty() ? Json() : Json(replayed.checkpoint.string())},
                      {"schedule", schedule_as_json(stretches)}},
                     2)
              << '\n';
  } else {
    std::cout << fmt::format(
        "Replayed trial {} to iteration {}: {} {}, {} the experiment\n", moment.trial->id,
        replayed.result.iteration, metric, to_excerpt(now),
        now == then ? "as in" : fmt::format("against {} in", to_excerpt(then)));
    if (!replayed.checkpoint.empty())
      std::cout << fmt::format("  checkpoint: {}\n", printable(replayed.checkpoint.string(), 1000));
  }
  if (now != then) {
    std::cerr << "tune: the replay differs. The trainable has changed, is not deterministic, or "
                 "has a fault that `tune verify` can name.\n";
  }
  return 0;
}

}  // namespace tune::cli
