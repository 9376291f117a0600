#include "tune/commands/verify/verify.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tune/commands/verify/across_devices.hpp"
#include "tune/commands/verify/clones.hpp"
#include "tune/commands/verify/lanes.hpp"
#include "tune/commands/verify/parameters.hpp"
#include "tune/commands/verify/test_runs.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

using enum Finding::Kind;

std::string describe_lines(const Trace& trace) {
  constexpr std::size_t most = 10;
  std::string text;
  for (std::size_t at = 0; at < std::min(trace.lines.size(), most); ++at) {
    if (trace.lines[at].empty()) continue;
    text += fmt::format("{}\n  -> iteration {}: {}\n", trace.lines[at], trace.results[at].iteration,
                        to_text(trace.results[at].metrics));
  }
  return text;
}

CheckOutcome compare(const TestRuns& runs, const Curve& run, std::int64_t from,
                     const std::string& circumstance, const std::string& advice) {
  const std::int64_t reached = from + std::ssize(run);
  const Deviation deviation = runs.baseline().deviation_of(run);
  if (deviation.size > significant_multiple) {
    return {failed, fmt::format("{}, {}. {}", circumstance, deviation.description, advice)};
  }
  if (reached > runs.steps() && runs.baseline().is_exact()) {
    return {failed, fmt::format("{}, it goes on past its end at iteration {}. Loop on the "
                                "trial's iteration, not on a counter that starts over.",
                                circumstance, runs.steps())};
  }
  if (reached < runs.steps() && runs.baseline().is_exact()) {
    return {failed, fmt::format("{}, it ends after iteration {}, not {}. {}", circumstance, reached,
                                runs.steps(), advice)};
  }
  if (!deviation.aside.empty()) {
    if (deviation.is_objective_still) {
      return {failed, fmt::format("{}, {}. {}", circumstance, deviation.aside, advice)};
    }
    return {unclear,
            fmt::format("{}, the experiment's metric is the same, but {}. If that is no clock: {}",
                        circumstance, deviation.aside, advice)};
  }
  if (!runs.has_scores()) return {unclear, "the metrics that it has so far are the same."};
  return {passed, ""};
}

CheckOutcome check_training(TestRuns& runs) {
  const Trace& first = runs.train_baseline();
  const std::string& metric = runs.experiment().problem.objective.metric;
  if (first.results.empty()) return {failed, "it ended without a result."};
  if (!runs.has_scores()) {
    const auto names = keys_of(leaves(first.results.back().metrics));
    const std::string seen = fmt::format("none of its first {} has a number for \"{}\".",
                                         counted(runs.steps(), "result"), printable(metric));
    if (nearest(metric, names).value_or(metric) != metric)
      return {failed, seen + ' ' + suggestion(metric, names)};
    return {unclear, seen + " If it comes later, raise --steps."};
  }
  if (runs.baseline().is_exact()) return {passed, ""};
  return {
      passed,
      fmt::format(
          "it is not deterministic, so only faults well beyond the spread of {} runs show below.",
          TestRuns::noisy_runs)};
}

CheckOutcome check_reuse(TestRuns& runs) {
  if (!runs.experiment().reuse_actors) return {skipped, "reuse_actors is false."};
  Segment before =
      first_segment(runs.experiment(), TrialId{1}, runs.another_config(), runs.new_folder());
  before.last_iteration = std::max<std::int64_t>(runs.steps() / 2, 1);
  runs.run_alone(before);
  return compare(runs, runs.worker().run(runs.fresh(runs.config())).results, 0,
                 "after another trial in the same process",
                 "State outlives a trial: look for a static or global variable, or for what "
                 "reset_config leaves as it was.");
}

CheckOutcome check_restoring(TestRuns& runs) {
  if (!runs.first().can_save) {
    if (runs.experiment().problem.scheduler.needs_checkpoints)
      return {failed, runs.experiment().describe_missing_state()};
    return {skipped, "the trainable tracks no state, so a killed trial starts over."};
  }
  if (runs.steps() < 2) return {skipped, "the trainable ends after one result."};
  if (runs.saved_at() == 0) {
    if (runs.experiment().trainable.script)
      return {skipped, "without {until}, the script saves only at its end."};
    return {unclear,
            fmt::format("none of its results {} to {} came with a checkpoint. If those come "
                        "more seldom, raise --steps.",
                        runs.steps() / 2, runs.steps() - 1)};
  }
  Segment rest = runs.resumed();
  if (runs.has_ended()) ++rest.last_iteration;
  return compare(runs, runs.run_alone(rest).results, runs.saved_at(),
                 fmt::format("restored from iteration {}", runs.saved_at()),
                 checkpoint_note(runs.checkpoint(), "persistent_workers") == true
                     ? "A DataLoader with persistent_workers=True draws other random numbers after "
                       "a restore, and that cannot be saved. Turn it off, and verify again."
                     : "Some state is not in the checkpoint: track the optimizer, and every "
                       "counter, schedule and generator that the loop uses.");
}

}  // namespace

void verify(const Experiment& experiment, const Capacity& capacity, std::int64_t steps,
            const std::function<void(const Finding&)>& report) {
  TestRuns runs(experiment, capacity, steps);
  const auto check = [&](const std::string& name, const std::function<CheckOutcome()>& make) {
    CheckOutcome outcome;
    try {
      outcome = make();
    } catch (const TrainableFailed& failure) {
      outcome = {failed, failure.what()};
    }
    report({.kind = outcome.first, .check = name, .detail = outcome.second});
    return outcome.first != failed;
  };
  if (check("it trains and reports", [&] { return check_training(runs); })) {
    if (experiment.trainable.script) {
      check("these lines are its results",
            [&] { return CheckOutcome{passed, describe_lines(runs.first())}; });
    }
    const bool reuses =
        check("a reused worker equals a fresh one", [&] { return check_reuse(runs); });
    const bool restores = check("a restored trial equals an uninterrupted one",
                                [&] { return check_restoring(runs); });
    if (runs.worker().shared() || experiment.resources.lanes > 1)
      check("a lane equals a lone trial", [&] { return check_lanes(runs); });
    if (experiment.resources.wants_gpu()) {
      check("a checkpoint moves from the GPU to the CPU and back",
            [&] { return check_across_devices(runs, restores); });
    }
    if (has_parameters_to_check(experiment.problem, runs.config())) {
      check("each searched parameter has an effect",
            [&] { return check_parameters(runs, reuses); });
    }
    CloneChecks clones(runs);
    if (!experiment.problem.scheduler.mutations.empty())
      check("a clone sets up as its donor did", [&] { return clones.check_set_up(); });
    for (const Mutation& mutation : experiment.problem.scheduler.mutations) {
      check(fmt::format("a mutated \"{}\" takes effect", printable(mutation.path)),
            [&] { return clones.check_mutation(mutation); });
    }
  }
  runs.worker().dismiss();
}

}  // namespace tune
