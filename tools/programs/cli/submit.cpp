// The command that queues a run in Slurm.

#include <fmt/format.h>

#include <cmath>
#include <iostream>

#include "tools/programs/cli/commands.hpp"
#include "tools/programs/cli/operands.hpp"
#include "tools/programs/cli/submitted_job.hpp"
#include "tune/commands/run/open_experiment.hpp"
#include "tune/commands/run/preflight.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/local/finished_command.hpp"
#include "tune/store/journal.hpp"

namespace tune::cli {
namespace {

// In a file's name, sbatch takes "%" to begin a pattern.
std::string without_patterns(const std::string& path) {
  std::string text;
  for (const char letter : path) text.append(letter == '%' ? 2 : 1, letter);
  return text;
}

// The user's options come later, and so win.
std::vector<std::string> sbatch_command(const Experiment& experiment, const ExperimentDir& dir,
                                        const Arguments& arguments) {
  const double lead_s = std::min(std::ceil(experiment.shutdown_grace_s) + 15, 65535.0);
  std::vector<std::string> command{
      "sbatch",
      "--job-name=" + default_directory(experiment.name).filename().string(),
      "--requeue",
      "--no-kill",
      fmt::format("--signal=B:USR1@{}", lead_s),
      "--open-mode=append",
      "--output=" + without_patterns(SubmittedJob(dir).log())};
  command.insert(command.end(), arguments.sbatch_options.begin(), arguments.sbatch_options.end());
  command.insert(command.end(),
                 {installation() / "share/tune/slurm-job", this_command(), dir.root()});
  if (arguments.run.retry_errored) command.emplace_back("--retry-errored");
  return command;
}

}  // namespace

// The directory is made now, so that the job runs the config as it is now, however often.
int submit_command(const Arguments& arguments) {
  const bool is_resuming = std::filesystem::is_directory(arguments.config);
  if (is_resuming && !arguments.run.dir.empty())
    throw UsageError("--dir goes with a config, not with a directory.");
  Arguments placed = arguments;
  if (is_resuming) placed.run.dir = arguments.config;
  const Registry registry =
      is_resuming ? registry_for(ExperimentDir(placed.run.dir)) : built_in_registry();
  const PreparedRun prepared = prepare_run(
      is_resuming ? spec_from_dir(placed) : spec_from_config(arguments), registry, placed.run);
  const Experiment& experiment = prepared.experiment;
  experiment.expect_no_driver();
  const ExperimentDir& dir = prepared.dir;
  const SubmittedJob job(dir);
  job.refuse_if_queued();
  OpenExperiment opened(prepared);
  try {
    read_restore_and_warm_start(
        experiment, read_state(local_disk(), dir.journal(), experiment.problem.objective));
    opened.describe();
    // The job may start at once, and needs the lock.
    opened.release();
    const FinishedCommand answer =
        run_to_end(*LocalHost::create(), sbatch_command(experiment, dir, arguments));
    if (!answer.failure.empty()) throw UsageError(answer.failure);
    std::cout << answer.output;
    if (!job.remember(answer.output)) {
      std::cerr << "tune: sbatch named no job, so neither `status --watch` nor another `submit` "
                   "will find it in the queue.\n";
    }
  } catch (const UsageError& error) {
    opened.undo();
    throw UsageError(fmt::format("the job is not queued: {}", error.what()));
  }
  for (const std::string& change : opened.changes()) std::cerr << "  " << change << '\n';
  std::cerr << fmt::format("To follow it: {} status --watch {}\n", shell_word(this_command()),
                           shell_word(dir.root()));
  return 0;
}

}  // namespace tune::cli
