#include "tune/engine/preflight.hpp"

#include <fmt/format.h>

#include <cmath>

#include "tune/pool/cpus.hpp"
#include "tune/pool/gpus.hpp"
#include "tune/pool/program.hpp"
#include "tune/store/checkpoint_files.hpp"

namespace tune {
namespace {

void check_restorable(const std::filesystem::path& checkpoint) {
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

}  // namespace

Experiment prepare_experiment(const Spec& spec, const Registry& registry) {
  Experiment experiment = read_experiment(spec, registry);
  try {
    std::string& program = experiment.trainable.command.front();
    program = find_program(program, experiment.base_dir);
    if (experiment.restore) check_restorable(*experiment.restore);
  } catch (const Error& error) {
    throw UsageError(fmt::format("{}: {}", spec.origin(), error.what()));
  }
  return experiment;
}

Capacity find_capacity(const Resources& request, const RunOptions& options) {
  const double cpus = options.cpus ? *options.cpus : usable_cpus();
  if (std::isnan(cpus) || cpus <= 0 || cpus > 1e6) {
    reject_value("--cpus", "a number above 0, up to a million", from_number(cpus));
  }
  Capacity capacity{.cpu = to_share(cpus), .gpus = {}};
  if (request.wants_gpu()) {
    const auto environment = CudaEnvironment::of_this_process();
    capacity.gpus = options.gpus ? declared_gpus(*options.gpus, query_nvml(), environment)
                                 : visible_gpus(query_nvml(), environment);
  }
  return capacity;
}

}  // namespace tune
