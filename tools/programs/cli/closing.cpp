#include "tools/programs/cli/closing.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>

#include "tools/programs/cli/commands.hpp"
#include "tune/core/text.hpp"
#include "tune/views/terminal/summary.hpp"
#include "tune/views/wording.hpp"

namespace tune::cli {
namespace {

// The signal that asked tune to end must do so, even if nobody reads what it prints last.
void exit_soon_if_stuck() {
  std::signal(SIGALRM, [](int) { ::_exit(exit_interrupted); });
  ::alarm(2);
}

}  // namespace

void print_closing_summary(const RunResult& result, bool is_quiet, std::ostream* winners) {
  const ExperimentState& state = result.state;
  const ExperimentDir dir(result.dir);
  const Ending ending = result.outcome.ending;
  if (ending == Ending::interrupted) exit_soon_if_stuck();
  constexpr std::array headings{"Done", "The time budget ran out", "The iteration budget is spent",
                                "Interrupted", "Stopped"};
  if (!is_quiet) {
    std::cerr << fmt::format("{} after {}: {}\n", headings.at(static_cast<std::size_t>(ending)),
                             duration(state.elapsed_s()), status_counts(state, false));
  }
  if (state.best()) {
    if (winners != nullptr) *winners << describe_winners(state, dir) << std::flush;
  } else if ((ending == Ending::completed || ending == Ending::iteration_budget) &&
             state.count(TrialStatus::terminated) > 0) {
    std::cerr << fmt::format(
        "tune: there is no best result: \"{}\" was always null, NaN or infinite{}.\n",
        printable(state.objective().metric),
        state.objective().scope == Scope::last ? " at the end" : "");
  } else if (ending == Ending::time_budget) {
    std::cerr << fmt::format(
        "tune: there is no best result: no trial reported \"{}\" within the time budget. To go on, "
        "raise it with --set time_budget_s=SECONDS.\n",
        printable(state.objective().metric));
  }
  std::cerr << describe_errors(state, dir);
}

}  // namespace tune::cli
