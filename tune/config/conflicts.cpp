#include "tune/config/conflicts.hpp"

#include <fmt/format.h>

#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

void check_script(const ScriptSpec& script, const Experiment& experiment) {
  const Scheduler::Traits& scheduler = experiment.problem.scheduler;
  const bool pauses = scheduler.needs_checkpoints || !scheduler.mutations.empty();
  if (pauses && !experiment.trainable.saves_at_until()) {
    reject_config(
        "scheduler",
        R"(this starts trials from checkpoints, and a script has no way to save or load one unless its arguments have {checkpoint_dir} and {until}. Add those, or use "asha" without "promotion", or "median".)");
  }
  if (experiment.restore && !script.has_checkpoint_dir) {
    reject_config(
        "restore",
        "a script has no way to load a checkpoint unless its arguments have {checkpoint_dir}.");
  }
  const bool has_end = script.has_checkpoint_dir ? pauses || !experiment.ends().empty()
                                                 : experiment.last_iteration().has_value();
  if (script.has_until && !has_end && experiment.purpose == Purpose::search) {
    reject_config("trainable.script",
                  R"({until} needs an end. Set one, as in "stop": {"training_iteration": 20}.)");
  }
  if (experiment.resources.lanes > 1) {
    reject_config("trials_per_worker",
                  "a script trains one model in each process. To run more at a time, lower "
                  "resources_per_trial.");
  }
  if (experiment.resources.workers > 1) {
    reject_config("resources_per_trial.workers",
                  "a script's copies cannot be kept in step. Make it a Python or C++ trainable, or "
                  "let it start its own processes.");
  }
}

void check_tradeoffs(const Experiment& experiment) {
  const Objective& objective = experiment.problem.objective;
  if (!objective.is_tradeoff()) return;
  const auto refuse = [&](const std::string& key, std::string_view others) {
    reject_config(
        key, fmt::format("{} ranks results by one number, so it cannot take {}. Use {}. "
                         "An algorithm of your own says that it can with takes_tradeoffs.",
                         to_text(experiment.resolved.at(key).at("type")),
                         objective.has_several() ? "several objectives" : "constraints", others));
  };
  if (!experiment.problem.scheduler.takes_tradeoffs)
    refuse("scheduler", R"("auto", "asha", "pbt" or "fifo")");
  if (!experiment.searcher->takes_tradeoffs())
    refuse("search", R"("auto", "gp", "tpe", "sobol" or "random")");
}

}  // namespace

void refuse_misspelt_mutations(const Problem& problem) {
  const Json config = problem.space.sample(0, Random(0));
  auto unmutated = leaves(config);
  for (const Mutation& mutation : problem.scheduler.mutations) unmutated.erase(mutation.path);
  for (const Mutation& mutation : problem.scheduler.mutations) {
    if (problem.space.find(mutation.path) != nullptr || find_path(config, mutation.path) != nullptr)
      continue;
    for (const std::string& path : keys_of(unmutated)) {
      if (!are_confusable(path, mutation.path) || mutation.path.starts_with(path + '/')) continue;
      reject_config(
          "scheduler",
          fmt::format(
              R"(it mutates "{}", which param_space lacks. Did you mean "{}"? If not, add it to param_space.)",
              printable(mutation.path), printable(path)));
    }
  }
}

void refuse_conflicts(const Experiment& experiment) {
  if (experiment.patience != countless && !experiment.problem.scheduler.mutations.empty()) {
    reject_config(
        "patience",
        "it would end the very members that this scheduler replaces. Use only one of them.");
  }
  check_tradeoffs(experiment);
  if (experiment.trainable.script) check_script(*experiment.trainable.script, experiment);
  if (experiment.resources.cpu == 0 && !experiment.resources.wants_gpu() &&
      experiment.max_concurrent_trials == countless) {
    reject_config("resources_per_trial.cpu",
                  "with 0, nothing limits the number of workers. Set max_concurrent_trials.");
  }
}

}  // namespace tune
