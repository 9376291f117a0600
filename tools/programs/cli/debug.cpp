// `tune debug`: one trial in the foreground, outside any experiment.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <utility>

#include "tools/programs/cli/commands.hpp"
#include "tools/programs/cli/operands.hpp"
#include "tune/commands/run/preflight.hpp"
#include "tune/commands/solo/scratch_folder.hpp"
#include "tune/commands/solo/solo_runner.hpp"
#include "tune/controller/metric_check.hpp"
#include "tune/controller/start_chooser.hpp"
#include "tune/core/inheritance.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/views/wording.hpp"

namespace tune::cli {
namespace {

struct Subject {
  Experiment experiment;
  TrialId trial;
  protocol::Start start;
};

Subject from_config(const Arguments& arguments) {
  if (std::error_code gone;
      std::filesystem::exists(ExperimentDir(arguments.config).description(), gone)) {
    throw UsageError(fmt::format("which trial? Give its id, as in: tune debug {} 0",
                                 printable(shell_word(arguments.config), 1000)));
  }
  Experiment experiment = prepare_experiment(spec_from_config(arguments), built_in_registry());
  const std::vector<Config> configs = first_configs(experiment, 1);
  if (configs.empty()) throw UsageError("the search gives no config to try.");
  protocol::Start start = first_segment(experiment, TrialId{0}, configs.front(), "").start;
  return {.experiment = std::move(experiment), .trial = TrialId{0}, .start = std::move(start)};
}

// A trial that has failed or is not over starts where a retry would. Any other starts afresh.
Subject from_experiment(Arguments arguments) {
  arguments.run.dir = arguments.config;
  const Snapshot snapshot = read_snapshot(ExperimentDir(arguments.run.dir));
  const TrialState& trial = snapshot.state.trial(trial_of(arguments.trial, snapshot));
  // The searcher has already drawn this trial's parameters, so those are set in its own config.
  const auto others = std::ranges::stable_partition(
      arguments.assignments,
      [](const std::string& each) { return !each.starts_with("param_space."); });
  const std::vector<std::string> parameters(others.begin(), others.end());
  arguments.assignments.erase(others.begin(), others.end());
  Experiment experiment =
      prepare_experiment(spec_from_dir(arguments), registry_for(snapshot.dir), snapshot.dir, false);

  const bool is_done = trial.status == TrialStatus::terminated && trial.error_after_limit.empty();
  const bool is_afresh =
      trial.end_reason && !trial.has_provisional_end() && (is_done || trial.inheritance == nullptr);
  const RestorePoint point = is_afresh ? RestorePoint() : snapshot.state.restore_point(trial);
  protocol::Start start = start_of(trial, point, experiment, snapshot.dir);
  Spec own(Json{{"param_space", start.config.json()}});
  for (const std::string& assignment : parameters) own.set(assignment);
  start.config = Config(own.document().at("param_space"));
  if (trial.end_reason == EndReason::stopper) {
    experiment.stop.push_back(
        {.metric = "training_iteration", .bound = static_cast<double>(trial.iteration())});
  } else if (experiment.driver.results) {
    std::cerr << "tune: the script's stoppers and callbacks are not called here.\n";
  }
  return {.experiment = std::move(experiment), .trial = trial.id, .start = std::move(start)};
}

// The shell splits the words of --under. A script's worker only relays, so there the script itself
// is wrapped.
void put_in_foreground(TrainableSource& trainable, const std::string& under) {
  std::vector<std::string> wrapper;
  if (!under.empty()) wrapper = {"/bin/sh", "-c", fmt::format(R"(exec {} "$@")", under), "tune"};
  if (trainable.script) {
    trainable.script->is_foreground = true;
    trainable.script->wrapper = std::move(wrapper);
    trainable.command.back() = trainable.script->to_argument();
  } else {
    trainable.command.insert(trainable.command.begin(), wrapper.begin(), wrapper.end());
  }
}

void announce(const Subject& subject) {
  const protocol::Start& start = subject.start;
  std::cerr << fmt::format("tune: trial {} with {}\n", subject.trial,
                           printable(to_text(start.config.json()), 2000));
  if (start.checkpoint) {
    std::cerr << fmt::format("tune: it starts after iteration {}, from {}\n", start.iteration,
                             printable(*start.checkpoint, 1000));
  }
}

}  // namespace

int debug_command(const Arguments& arguments) {
  Subject subject = arguments.trial.empty() ? from_config(arguments) : from_experiment(arguments);
  Experiment& experiment = subject.experiment;
  check_restore(experiment);
  put_in_foreground(experiment.trainable, arguments.under);
  const ScratchFolder scratch("tune-debug");
  SoloRunner worker(experiment, find_capacity(experiment.resources, arguments.run), true);
  announce(subject);

  Progress progress;
  const auto on_result = [&](const Result& result) {
    std::cerr << fmt::format("tune: iteration {}: {}\n", result.iteration,
                             brief_pairs(result.metrics));
    if (const auto complaint = find_bad_metric(result, experiment.problem.objective))
      throw Error(fmt::format("trial {} failed: the worker {}", subject.trial, *complaint));
    progress.advance(subject.trial, result, experiment.problem.objective);
    return !experiment.limits_reached(result).empty() || progress.stalled >= experiment.patience;
  };
  subject.start.dir = scratch.path() / "trial";
  try {
    const Trace trace =
        worker.run({.trial = subject.trial,
                    .start = subject.start,
                    .last_iteration = experiment.last_iteration().value_or(countless),
                    // Saving is code too, and may be what failed.
                    .save_at = experiment.trainable.script ? 0 : subject.start.iteration + 1,
                    .save_to = scratch.path() / ".saving",
                    .lets_finish = true,
                    .resources = experiment.resources,
                    .timeout_s = HUGE_VAL,
                    .on_result = on_result});
    if (trace.summary) std::cerr << fmt::format("tune: summary: {}\n", brief_pairs(*trace.summary));
  } catch (const TrainableFailed& failure) {
    worker.dismiss();
    if (worker.was_interrupted()) throw Interrupted();
    throw Error(fmt::format("trial {} failed: {}", subject.trial, failure.what()));
  }
  worker.dismiss();
  return 0;
}

}  // namespace tune::cli
