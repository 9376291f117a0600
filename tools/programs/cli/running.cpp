// The commands that take a config: run, resume and check.

#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "tools/programs/cli/closing.hpp"
#include "tools/programs/cli/commands.hpp"
#include "tools/programs/cli/operands.hpp"
#include "tools/programs/cli/submitted_job.hpp"
#include "tune/commands/run/preflight.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/pool/allocator.hpp"
#include "tune/views/wording.hpp"

namespace tune::cli {
namespace {

std::string resume_line(const RunResult& result, const RunOptions& options) {
  const std::string job = environment_variable("SLURM_JOB_ID");
  const bool is_submitted = !job.empty() && SubmittedJob(ExperimentDir(result.dir)).id() == job;
  std::string line = fmt::format("{} {} {}", shell_word(this_command()),
                                 is_submitted ? "submit" : "resume", shell_word(result.dir));
  if (options.cpus) line += fmt::format(" --cpus {}", *options.cpus);
  if (options.gpus) {
    std::string ids;
    for (const std::string& id : *options.gpus) ids += (ids.empty() ? "" : ",") + id;
    line += " --gpus " + shell_word(ids);
  }
  return line;
}

int run_and_report(const Spec& spec, const RunOptions& options) {
  const RunResult result = run(spec, built_in_registry(), options);
  const ExperimentState& state = result.state;
  const ExperimentDir dir(result.dir);
  const Ending ending = result.outcome.ending;
  print_closing_summary(result, options.quiet, &std::cout);

  const bool has_errors = state.count(TrialStatus::error) > 0;
  if (ending == Ending::failed)
    std::cerr << "tune: " << printable_lines(result.outcome.error) << '\n';
  if (std::error_code gone; !std::filesystem::exists(dir.journal(), gone)) return exit_failed;
  if (ending == Ending::failed || ending == Ending::interrupted || has_errors) {
    std::cerr << fmt::format(
        "{}: {}{}\n", ending == Ending::interrupted ? "To go on" : "Once the cause is mended",
        resume_line(result, options),
        has_errors && ending != Ending::interrupted ? " --retry-errored" : "");
    if (ending == Ending::interrupted) return exit_interrupted;
    if (!state.best()) {
      std::cerr << "That keeps the config as it was. To change it, add --set KEY=VALUE, or edit "
                   "its file and use `tune run`.\n";
    }
    return exit_failed;
  }
  return 0;
}

}  // namespace

int run_command(const Arguments& arguments) {
  return run_and_report(spec_from_config(arguments), arguments.run);
}

int resume_command(const Arguments& arguments) {
  return run_and_report(spec_from_dir(arguments), arguments.run);
}

int check_command(const Arguments& arguments) {
  const Spec spec = spec_from_config(arguments);
  const Experiment experiment = prepare_experiment(spec, built_in_registry());
  const std::int64_t trials = experiment.max_trials;
  constexpr std::int64_t most_shown = 5;
  const std::vector<Config> configs = first_configs(experiment, std::min(trials, most_shown));
  std::cout << fmt::format("{} is valid: {} of {} search under {}, to {} {}\n",
                           printable(experiment.name),
                           describe_size(trials, experiment.iteration_budget),
                           brief(experiment.resolved.at("search").at("type")),
                           brief(experiment.resolved.at("scheduler").at("type")),
                           experiment.problem.objective.maximise ? "maximise" : "minimise",
                           printable(experiment.problem.objective.metric));

  for (int trial = 0; const Config& config : configs) {
    std::cout << fmt::format("  trial {}: {}\n", trial++, printable(to_text(config.json()), 2000));
  }

  if (const auto warning = find_unpassed_warning(experiment))
    std::cerr << "tune: " << warning->text << '\n';

  // A config is often checked on one machine and run on another.
  const Capacity capacity = find_capacity(experiment.resources, arguments.run);
  try {
    const std::int64_t slots =
        count_slots(capacity, experiment.resources, experiment.max_concurrent_trials);
    std::cerr << fmt::format("This machine runs {} at a time.\n", slots);
    for (const std::string& warning : find_warnings(experiment, slots, capacity, arguments.run)) {
      std::cerr << "tune: " << warning << '\n';
    }
  } catch (const UsageError& error) {
    std::cerr << "tune: it cannot run on this machine: " << error.what() << '\n';
  }
  return 0;
}

}  // namespace tune::cli
