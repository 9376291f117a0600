// `tune status --watch`.

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <iostream>

#include "tools/programs/cli/closing.hpp"
#include "tools/programs/cli/commands.hpp"
#include "tools/programs/cli/operands.hpp"
#include "tools/programs/cli/submitted_job.hpp"
#include "tune/config/experiment_reader.hpp"
#include "tune/views/terminal/progress_view.hpp"
#include "tune/views/terminal/summary.hpp"
#include "tune/views/wording.hpp"

namespace tune::cli {
namespace {

// A program with a searcher or scheduler of its own writes configs that this one cannot read.
Plan plan_for(const Snapshot& snapshot) {
  try {
    return plan_of(read_experiment(Spec(snapshot.config), built_in_registry(), false));
  } catch (const UsageError&) {
    return {.name = snapshot.name()};
  }
}

}  // namespace

int watch_command(const Arguments& arguments) {
  const ExperimentDir dir(arguments.run.dir);
  std::signal(SIGINT, [](int) {
    ::_exit(::write(STDERR_FILENO, "\n", 1) < 0 ? exit_failed : exit_interrupted);
  });
  await_description(dir);
  SubmittedJob job(dir);
  Standings standings;
  Snapshot snapshot = read_snapshot(dir, &standings);
  const ExperimentState& state = snapshot.state;
  ProgressView view(plan_for(snapshot), standings, {.descriptor = STDOUT_FILENO}, false);
  if (!snapshot.is_live && job.is_in_queue()) view.note("Waiting for Slurm job " + job.id() + '.');
  view.begin(state);
  // The journal's clock stands still between facts.
  using Clock = std::chrono::steady_clock;
  auto heard_at = Clock::now();
  while (snapshot.is_live || job.is_in_queue()) {
    const std::int64_t lines = snapshot.end.lines;
    snapshot.await_more(standings);
    if (snapshot.end.lines != lines || !snapshot.is_live) heard_at = Clock::now();
    const std::chrono::duration<double> silence = Clock::now() - heard_at;
    view.print_warnings(state);
    view.tick(state, state.elapsed_s() + silence.count(), snapshot.is_live);
  }
  // A short job may have come and gone between two looks.
  if (!job.id().empty()) snapshot.await_more(standings);
  view.print_warnings(state);
  view.end(state);
  view.flush();
  std::cout << "Not live, after " << duration(state.elapsed_s()) << ": "
            << status_counts(state, false) << '\n';
  std::cout << describe_outcome(state, dir) << describe_errors(state, dir);
  if (!job.id().empty()) std::cout << "The job's output is in " << job.log().string() << '\n';
  return state.count(TrialStatus::error) > 0 ? exit_failed : 0;
}

}  // namespace tune::cli
