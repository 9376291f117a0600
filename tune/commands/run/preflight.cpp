#include "tune/commands/run/preflight.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <utility>

#include "tune/commands/run/pins.hpp"
#include "tune/commands/run/warm_start.hpp"
#include "tune/config/changes.hpp"
#include "tune/config/experiment_reader.hpp"
#include "tune/core/any_fact.hpp"
#include "tune/core/inheritance.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/suggest_now.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/local/cpus.hpp"
#include "tune/execution/local/gpus.hpp"
#include "tune/execution/local/program.hpp"
#include "tune/store/checkpoint_files.hpp"
#include "tune/store/project.hpp"
#include "tune/store/sources.hpp"

namespace tune {
namespace {

std::filesystem::path find(const TrainableSource::Reference& reference,
                           const std::filesystem::path& base_dir) {
  try {
    if (reference.is_program) return find_program(reference.path, base_dir);
  } catch (const UsageError& error) {
    reject_config(reference.place, error.what());
  }
  std::filesystem::path file = base_dir / reference.path;
  if (std::error_code gone; !std::filesystem::is_regular_file(file, gone)) {
    reject_config(reference.place,
                  fmt::format("there is no file {}.", printable(file.string(), 1000)));
  }
  return file;
}

}  // namespace

Spec stored_spec(const ExperimentDir& dir) {
  Description description = read_description(local_disk(), dir);
  if (!std::filesystem::is_directory(description.base_dir)) {
    std::cerr << "tune: the config's folder is gone, so relative paths start at this one.\n";
    description.base_dir = ".";
  }
  return Spec(description.config, description.base_dir, dir.description());
}

Experiment prepare_experiment(const Spec& spec, const Registry& registry,
                              const std::optional<ExperimentDir>& dir, bool is_new) {
  Experiment experiment = read_experiment(spec, registry, is_new);
  try {
    TrainableSource& trainable = experiment.trainable;
    trainable.command.front() =
        find({.place = trainable.place, .path = trainable.command.front()}, experiment.base_dir);
    for (const auto& reference : trainable.references) find(reference, experiment.base_dir);
    if (trainable.is_pickled) {
      if (!dir) {
        reject_config("trainable.pickled",
                      "only tune.run writes this. In a config, use \"python\".");
      }
      trainable.command.push_back(dir->pickled());
    }
  } catch (const Error& error) {
    throw UsageError(fmt::format("{}: {}", spec.origin(), error.what()));
  }
  return experiment;
}

PreparedRun prepare_run(const Spec& spec, const Registry& registry, const RunOptions& options) {
  const bool is_dir_given = !options.dir.empty();
  ExperimentDir dir(is_dir_given ? options.dir : default_directory(experiment_name(spec)));
  auto found = find_description(local_disk(), dir);
  if (std::error_code gone; std::filesystem::is_empty(dir.journal(), gone)) found.reset();
  PinnedSpec pinned = with_pins(spec, found);
  Experiment experiment = prepare_experiment(pinned.spec, registry, dir, !found);

  Description description{.config = parse_json(to_text(experiment.resolved)),
                          .base_dir = experiment.base_dir,
                          .config_file = found ? found->config_file : std::nullopt,
                          .pins = std::move(pinned.pins),
                          .ranks_summaries = !found || found->ranks_summaries};
  if (experiment.trainable.is_registered) description.served_by = experiment.trainable.command;
  experiment.problem.objective.ranks_summaries = description.ranks_summaries;
  const auto space_of = [](const Spec& each) {
    return Json{{"param_space", value_at(each.document(), "/param_space")}};
  };
  if (!compare_configs(space_of(spec), space_of(pinned.spec)).breaking.empty()) {
    experiment.problem.scheduler.warnings.emplace_back(
        "this experiment began when tune read a constant 1.0 as the integer 1, and it goes on so. "
        "For the types as you wrote them, begin anew with another --dir.");
  }
  const std::filesystem::path origin = spec.origin();
  if (std::error_code gone;
      std::filesystem::equivalent(origin, spec.base_dir() / origin.filename(), gone))
    description.config_file = origin.filename();
  description.source_crc = project_checksum(description);
  description.sources = source_checksums(description);
  return {.experiment = std::move(experiment),
          .dir = std::move(dir),
          .is_dir_given = is_dir_given,
          .description = std::move(description)};
}

void check_restore(const Experiment& experiment) {
  if (!experiment.restore) return;
  const std::filesystem::path& checkpoint = *experiment.restore;
  const auto refuse = [&](std::string_view cause) {
    reject_config("restore", fmt::format("{} {}", checkpoint.string(), cause));
  };
  Disk& disk = local_disk();
  if (std::error_code gone; !std::filesystem::is_directory(checkpoint, gone)) {
    refuse("is not a folder. Give a checkpoint, such as the one that `tune best` shows.");
  }
  // One without a manifest was made by hand, and only the trainable can tell if it is sound.
  if (disk.holds(checkpoint, manifest_name)) {
    if (const auto damage = find_damage(disk, checkpoint)) {
      refuse(fmt::format("is damaged: {}.", *damage));
    }
  } else if (disk.holds(checkpoint, ExperimentDir::journal_name) ||
             disk.holds(checkpoint, ExperimentDir::params_name)) {
    refuse("is an experiment's or a trial's folder. Give one of its checkpoints.");
  }
}

std::vector<Fact> read_restore_and_warm_start(const Experiment& experiment,
                                              const ExperimentState& state) {
  const auto starts_over = [&](const TrialState& trial) {
    return !state.restore_point(trial).checkpoint;
  };
  if (std::ssize(state.trials()) < experiment.max_trials ||
      std::ranges::any_of(state.trials(), starts_over)) {
    check_restore(experiment);
  }
  return state.trials().empty() ? recall_experiments(experiment) : std::vector<Fact>();
}

std::vector<Config> first_configs(const Experiment& experiment, std::int64_t most) {
  std::vector<Config> configs;
  ExperimentState state(experiment.problem.objective);
  for (const Fact& recalled : read_restore_and_warm_start(experiment, state))
    experiment.searcher->observe(recalled, state);
  for (TrialId trial; trial.value < most; ++trial.value) {
    const auto config = suggest_now(*experiment.searcher, state);
    if (!config) break;
    configs.push_back(*config);
    const Fact created = TrialCreated{.trial = trial, .config = *config};
    state.apply(created, 0);
    experiment.searcher->observe(created, state);
  }
  return configs;
}

Capacity find_capacity(const Resources& request, const RunOptions& options) {
  const double cpus = options.cpus ? *options.cpus : usable_cpus();
  if (std::isnan(cpus) || cpus <= 0 || cpus > 1e6) {
    reject_value("--cpus", "a number above 0, up to a million", from_number(cpus));
  }
  Node node{.cpu = to_share(cpus)};
  if (request.wants_gpu()) {
    const auto environment = CudaEnvironment::of_this_process();
    node.gpus = options.gpus ? declared_gpus(*options.gpus, query_nvml(), environment)
                             : visible_gpus(query_nvml(), environment);
  }
  return {node};
}

}  // namespace tune
