// The commands that take a config: run, resume and check.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <iostream>

#include "schedulers/schedulers.hpp"
#include "search/searchers.hpp"
#include "tools/cli/commands.hpp"
#include "tune/core/text.hpp"
#include "tune/engine/preflight.hpp"
#include "tune/pool/allocator.hpp"
#include "tune/store/description.hpp"
#include "tune/views/summary.hpp"
#include "tune/views/wording.hpp"

namespace tune::cli {
namespace {

namespace fs = std::filesystem;

// Each built-in trainable is a program of its name, so that this one links no libtorch.
Registry built_in_registry() {
  Registry registry;
  add_searchers(registry);
  add_schedulers(registry);
  const fs::path folder = this_program().parent_path().parent_path() / "libexec/tune";
  for (const Disk::Entry& entry : local_disk().list(folder)) {
    registry.trainables[entry.name] = folder / entry.name;
  }
  return registry;
}

Spec with_assignments(Spec spec, const Arguments& arguments) {
  for (const std::string& assignment : arguments.assignments) spec.set(assignment);
  return spec;
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("/._-,").find(letter) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + '\'';
}

std::string resume_line(const Results& results, const RunOptions& options) {
  std::string line =
      fmt::format("{} resume {}", shell_word(this_program()), shell_word(results.dir));
  if (options.cpus) line += fmt::format(" --cpus {}", *options.cpus);
  if (options.gpus) {
    std::string ids;
    for (const std::string& id : *options.gpus) ids += (ids.empty() ? "" : ",") + id;
    line += " --gpus " + shell_word(ids);
  }
  return line;
}

int run_and_report(const Spec& spec, const RunOptions& options) {
  const Results results = run(spec, built_in_registry(), options);
  const ExperimentState& state = results.state;
  const ExperimentDir dir(results.dir);
  const Ending ending = results.outcome.ending;
  constexpr std::array headings{"Done", "The time budget ran out", "Interrupted", "Stopped"};
  if (!options.quiet) {
    std::cerr << fmt::format("{} after {}: {}\n", headings.at(static_cast<std::size_t>(ending)),
                             duration(state.elapsed_s()), status_counts(state, false));
  }
  if (const auto best = state.best()) std::cout << describe_best(*best, state, dir) << std::flush;
  std::cerr << describe_errors(state, dir);

  const bool has_errors = state.count(TrialStatus::error) > 0;
  if (ending == Ending::failed) std::cerr << "tune: " << results.outcome.error << '\n';
  if (ending == Ending::failed || ending == Ending::interrupted || has_errors) {
    std::cerr << fmt::format(
        "{}: {}{}\n", ending == Ending::interrupted ? "To go on" : "Once the cause is mended",
        resume_line(results, options),
        has_errors && ending != Ending::interrupted ? " --retry-errored" : "");
    return ending == Ending::interrupted ? exit_interrupted : exit_failed;
  }
  return 0;
}

}  // namespace

int run_command(const Arguments& arguments) {
  return run_and_report(with_assignments(Spec::from_file(arguments.config), arguments),
                        arguments.run);
}

int resume_command(const Arguments& arguments) {
  const ExperimentDir dir(arguments.run.dir);
  Description description = read_description(local_disk(), dir);
  if (!fs::is_directory(description.base_dir)) {
    std::cerr << "tune: the config's folder is gone, so relative paths start at this one.\n";
    description.base_dir = ".";
  }
  const Spec spec(description.config, description.base_dir, dir.description());
  return run_and_report(with_assignments(spec, arguments), arguments.run);
}

int check_command(const Arguments& arguments) {
  const Spec spec = with_assignments(Spec::from_file(arguments.config), arguments);
  const Experiment experiment = prepare_experiment(spec, built_in_registry());
  const std::int64_t trials = experiment.max_trials;
  std::cout << fmt::format(
      "{} is valid: {} of {} search under {}, to {} {}\n", printable(experiment.name),
      trials == countless ? "unlimited trials"
                          : fmt::format("{} trial{}", trials, trials == 1 ? "" : "s"),
      brief(experiment.resolved.at("search").at("type")),
      brief(experiment.resolved.at("scheduler").at("type")),
      experiment.problem.objective.maximise ? "maximise" : "minimise",
      printable(experiment.problem.objective.metric));

  constexpr std::int64_t most_shown = 5;
  ExperimentState state(experiment.problem.objective);
  for (TrialId trial; trial.value < std::min(trials, most_shown); ++trial.value) {
    const Suggestion suggestion = experiment.searcher->suggest(trial, state);
    const auto* config = std::get_if<Config>(&suggestion);
    if (config == nullptr) break;
    std::cout << fmt::format("  trial {}: {}\n", trial, printable(to_text(config->json()), 2000));
    const Fact created = TrialCreated{.trial = trial, .config = *config};
    state.apply(created, 0);
    experiment.searcher->observe(created, state);
  }

  // A config is often checked on one machine and run on another.
  const Capacity capacity = find_capacity(experiment.resources, arguments.run);
  try {
    std::cerr << fmt::format(
        "This machine runs {} at a time.\n",
        count_slots(capacity, experiment.resources, experiment.max_concurrent_trials));
    for (const std::string& doubt : find_doubts(experiment, capacity, arguments.run)) {
      std::cerr << "tune: " << doubt << '\n';
    }
  } catch (const UsageError& error) {
    std::cerr << "tune: it cannot run on this machine: " << error.what() << '\n';
  }
  return 0;
}

}  // namespace tune::cli
