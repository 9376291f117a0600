// The commands that train an experiment's results again: confirm, retrain and replay.

#include <fmt/format.h>

#include <iostream>

#include "tools/programs/cli/closing.hpp"
#include "tools/programs/cli/commands.hpp"
#include "tools/programs/cli/operands.hpp"
#include "tune/commands/rerun/confirm.hpp"
#include "tune/commands/rerun/replay.hpp"
#include "tune/commands/rerun/retrain.hpp"
#include "tune/commands/solo/solo_runner.hpp"
#include "tune/commands/verify/baseline.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/views/confirmation.hpp"
#include "tune/views/winners.hpp"

namespace tune::cli {
namespace {

RerunRequest request_of(const Arguments& arguments) {
  return {.options = arguments.run,
          .registry = registry_for(ExperimentDir(arguments.run.dir)),
          .edit = [&arguments](Spec& spec) {
            for (const std::string& assignment : arguments.assignments) spec.set(assignment);
          }};
}

Moment moment_to_replay(const Snapshot& snapshot, const Arguments& arguments) {
  const TrialState& trial = snapshot.state.trial(trial_of(arguments.trial, snapshot));
  const Result* result = snapshot.state.ranked_result(trial, arguments.scope);
  if (result != nullptr && has_front(snapshot.state))
    return best_of(trial, snapshot.state, arguments.scope).value();
  // One that diverged can still be replayed to its end.
  if (result == nullptr && arguments.scope == Scope::last) result = trial.reported.last.get();
  if (result == nullptr) {
    throw UsageError(
        fmt::format("trial {} has no result to replay{}.", trial.id,
                    trial.reported.last ? " that can be ranked. Try --scope last" : ""));
  }
  return {.trial = &trial, .result = result};
}

}  // namespace

int confirm_command(const Arguments& arguments) {
  Contest contest{.top = arguments.top, .seeds = arguments.seeds};
  if (!arguments.trials.empty()) {
    const Snapshot search = read_snapshot(ExperimentDir(arguments.run.dir));
    for (const std::string& each : arguments.trials)
      contest.trials.push_back(trial_of(each, search));
  }
  const RunResult result = confirm(request_of(arguments), std::move(contest));
  print_closing_summary(result, arguments.run.quiet, arguments.json ? nullptr : &std::cout);
  const auto confirmation = read_confirmation(read_snapshot(ExperimentDir(result.dir))).value();
  if (arguments.json) std::cout << to_text(confirmation.json(), 2) << '\n';
  const int status = exit_status_of(result, arguments.run);
  return status == 0 && confirmation.race.front().empty() ? exit_failed : status;
}

int retrain_command(const Arguments& arguments) {
  std::optional<TrialId> trial;
  if (!arguments.trial.empty())
    trial = trial_of(arguments.trial, read_snapshot(ExperimentDir(arguments.run.dir)));
  const RunResult result =
      retrain(request_of(arguments), trial, arguments.iteration, arguments.out);
  print_closing_summary(result, arguments.run.quiet, &std::cout);
  std::cerr << describe_retraining(result);
  return exit_status_of(result, arguments.run);
}

int replay_command(const Arguments& arguments) {
  const RerunRequest request = request_of(arguments);
  const Source source(request);
  const ExperimentState& state = source.snapshot().state;
  const Moment moment = moment_to_replay(source.snapshot(), arguments);
  const auto replayed = replay(request, source, moment);
  if (!replayed) throw Interrupted();

  const std::string& metric = state.objective().metric;
  const Json now = value_of(replayed->result, metric);
  const Json then = value_of(*moment.result, metric);
  const auto& checkpoint = replayed->checkpoint;
  if (arguments.json) {
    std::cout << to_text({{"trial", moment.trial->id.value},
                          {"config", moment.config().json()},
                          {"training_iteration", moment.result->iteration},
                          {"metrics", replayed->result.metrics},
                          {"original_metrics", moment.result->metrics},
                          {"checkpoint", checkpoint ? Json(checkpoint->string()) : Json()},
                          {"schedule", schedule_as_json(lineage(moment, state))}},
                         2)
              << '\n';
  } else {
    std::cout << fmt::format(
        "Replayed trial {} to iteration {}: {} {}, {} the experiment\n", moment.trial->id,
        moment.result->iteration, printable(metric), to_excerpt(now),
        now == then ? "as in" : fmt::format("against {} in", to_excerpt(then)));
    if (checkpoint)
      std::cout << fmt::format("  checkpoint: {}\n", printable(checkpoint->string(), 1000));
  }
  if (now != then) {
    std::cerr << "tune: the replay differs. The trainable has changed, is not deterministic, or "
                 "has a fault that `tune verify` can name.\n";
  }
  return 0;
}

}  // namespace tune::cli
