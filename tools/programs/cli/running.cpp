// The commands that take a config: run, resume and check.

#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "tools/programs/cli/closing.hpp"
#include "tools/programs/cli/commands.hpp"
#include "tools/programs/cli/operands.hpp"
#include "tune/commands/run/config_warnings.hpp"
#include "tune/commands/run/preflight.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/execution/pool/allocator.hpp"
#include "tune/views/wording.hpp"

namespace tune::cli {
namespace {

int run_and_report(const Spec& spec, const Registry& registry, const RunOptions& options) {
  const RunResult result = run(spec, registry, options);
  print_closing_summary(result, options.quiet, &std::cout);
  return exit_status_of(result, options);
}

}  // namespace

int run_command(const Arguments& arguments) {
  return run_and_report(spec_from_config(arguments), built_in_registry(), arguments.run);
}

int resume_command(const Arguments& arguments) {
  return run_and_report(spec_from_dir(arguments), registry_for(ExperimentDir(arguments.run.dir)),
                        arguments.run);
}

int check_command(const Arguments& arguments) {
  const Spec spec = spec_from_config(arguments);
  const Experiment experiment = prepare_experiment(spec, built_in_registry());
  const std::int64_t trials = experiment.max_trials;
  constexpr std::int64_t most_shown = 5;
  const std::vector<Config> configs = first_configs(experiment, std::min(trials, most_shown));
  std::cout << fmt::format("{} is valid: {} of {} search under {}, to {}\n",
                           printable(experiment.name),
                           describe_size(trials, experiment.iteration_budget),
                           brief(experiment.resolved.at("search").at("type")),
                           brief(experiment.resolved.at("scheduler").at("type")),
                           describe_goals(experiment.problem.objective));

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
