#include "tools/programs/cli/closing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>

#include "tools/programs/cli/commands.hpp"
#include "tools/programs/cli/operands.hpp"
#include "tools/programs/cli/submitted_job.hpp"
#include "tune/core/rerun.hpp"
#include "tune/core/text.hpp"
#include "tune/views/confirmation.hpp"
#include "tune/views/terminal/summary.hpp"
#include "tune/views/winners.hpp"
#include "tune/views/wording.hpp"

namespace tune::cli {
namespace {

// The signal that asked tune to end must do so, even if nobody reads what it prints last.
void exit_soon_if_stuck() {
  std::signal(SIGALRM, [](int) { ::_exit(exit_interrupted); });
  ::alarm(2);
}

std::string resume_line(const RunResult& result, const RunOptions& options) {
  const std::string job = environment_variable("SLURM_JOB_ID");
  const bool is_submitted = !job.empty() && SubmittedJob(ExperimentDir(result.dir)).id() == job;
  std::string line = fmt::format("{} {} {}", shell_word(this_command()),
                                 is_submitted ? "submit" : "resume", shell_word(result.dir));
  if (options.cpus) line += fmt::format(" --cpus {}", *options.cpus);
  if (options.gpus) line += " --gpus " + shell_word(fmt::to_string(fmt::join(*options.gpus, ",")));
  return line;
}

}  // namespace

std::string describe_outcome(const ExperimentState& state, const ExperimentDir& dir) {
  // The luckiest of a confirmation's runs is no winner.
  if (purpose_of(state) == Purpose::confirm && local_disk().look_up(dir.description())) {
    if (const auto confirmation = read_confirmation(read_snapshot(dir)))
      return confirmation->describe();
  }
  return describe_winners(state, dir);
}

void print_closing_summary(const RunResult& result, bool is_quiet, std::ostream* winners) {
  const ExperimentState& state = result.state;
  const ExperimentDir dir(result.dir);
  const Ending ending = result.outcome.ending;
  if (ending == Ending::interrupted) exit_soon_if_stuck();
  constexpr std::array headings{
      "Done",    "The time budget ran out", "The iteration budget is spent", "Interrupted",
      "Stopped", "Ended by the stopper"};
  if (!is_quiet) {
    std::cerr << fmt::format("{} after {}: {}\n", headings.at(static_cast<std::size_t>(ending)),
                             duration(state.elapsed_s()), status_counts(state, false));
  }
  const std::vector<std::string> metrics = state.objective().metrics();
  const bool is_race = purpose_of(state) == Purpose::confirm;
  if (const auto complaint = is_race ? std::nullopt : find_none_feasible(state)) {
    std::cerr << "tune: " << *complaint << '\n';
  } else if (state.best() || purpose_of(state) != Purpose::search) {
    if (winners != nullptr) *winners << describe_outcome(state, dir) << std::flush;
    if (!is_quiet && winners != nullptr && ending != Ending::interrupted &&
        ending != Ending::failed)
      std::cerr << suggest_confirming(state, dir);
  } else if ((ending == Ending::completed || ending == Ending::iteration_budget) &&
             state.count(TrialStatus::terminated) > 0) {
    std::cerr << fmt::format(
        "tune: there is no best result: {}{} was always null, NaN or infinite{}.\n",
        metrics.size() > 1 ? "one of " : "", quoted_list(metrics),
        state.objective().ranks_by_last() ? " at the end" : "");
  } else if (ending == Ending::time_budget) {
    std::cerr << fmt::format(
        "tune: there is no best result: no trial reported {} within the time budget. To go on, "
        "raise it with --set time_budget_s=SECONDS.\n",
        quoted_list(metrics));
  }
  std::cerr << describe_errors(state, dir);
}

int exit_status_of(const RunResult& result, const RunOptions& options) {
  const ExperimentState& state = result.state;
  const ExperimentDir dir(result.dir);
  const Ending ending = result.outcome.ending;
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
    if (!state.leader() && purpose_of(state) == Purpose::search) {
      std::cerr << "That keeps the config as it was. To change it, add --set KEY=VALUE, or edit "
                   "its file and use `tune run`.\n";
    }
    return exit_failed;
  }
  return 0;
}

}  // namespace tune::cli
