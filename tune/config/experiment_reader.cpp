#include "tune/config/experiment_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "tune/config/conflicts.hpp"
#include "tune/config/foreign_domains.hpp"
#include "tune/config/objective_reader.hpp"
#include "tune/config/rerun_reader.hpp"
#include "tune/config/space_reader.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

constexpr double forever = std::numeric_limits<double>::infinity();

void add_mutated_parameters(Problem& problem) {
  for (const Mutation& mutation : problem.scheduler.mutations) {
    try {
      problem.space = problem.space.with_default(mutation.path, mutation.values);
    } catch (const Error& error) {
      reject_config("scheduler", fmt::format("cannot mutate \"{}\": {}", printable(mutation.path),
                                             error.what()));
    }
  }
}

// As in Ray Tune, -1 stands for "no limit".
std::int64_t read_limit(Options& config, const std::string& key, std::int64_t least) {
  const Json* given = config.raw(key);
  if (given != nullptr && *given == -1) return countless;
  return config.integer(key, at_least(static_cast<double>(least)), least);
}

template <class Algorithm>
std::unique_ptr<Algorithm> read_algorithm(Options& config, const std::string& key,
                                          const Catalogue<Algorithm>& catalogue,
                                          const std::string& default_type, const Problem& problem) {
  Options options = config.nested(key);
  auto algorithm = catalogue.make(options, default_type, problem);
  config.resolve(key, options.finish());
  return algorithm;
}

bool is_minimised(const std::string& metric, const Problem& problem) {
  for (const Goal& goal : problem.objective.goals()) {
    if (metric == goal.metric) return !goal.maximise;
  }
  const std::string name = folded(metric);
  return problem.is_new && (name.ends_with("loss") || name.ends_with("error"));
}

std::vector<StopCondition> read_stop(Options& config, const Problem& problem) {
  Options options = config.nested("stop");
  const Json* given = config.raw("stop");
  std::vector<StopCondition> conditions;
  if (given == nullptr) return conditions;
  for (const auto& [metric, bound] : given->get_ref<const Json::object_t&>()) {
    if (bound.is_null()) continue;
    // Any name may be a metric, but a typo in one of these two would let a trial run for ever.
    const auto meant = nearest(metric, {"training_iteration", "time_total_s"});
    if (meant && *meant != metric)
      options.fail(metric, "this looks misspelt. " + suggestion(metric, {*meant}));
    constexpr const char* forms = R"(a number, {"above": NUMBER} or {"below": NUMBER})";
    if (bound.is_object()) {
      const Json sides = read_sides(bound, options.place_of(metric), forms);
      for (const auto& side : sides.items()) {
        conditions.push_back({.metric = metric,
                              .bound = side.value().get<double>(),
                              .is_upper_bound = side.key() == "below"});
      }
    } else if (!bound.is_number()) {
      reject_value(options.place_of(metric), forms, bound);
    } else if (is_minimised(metric, problem) && !meant) {
      options.fail(
          metric,
          fmt::format(
              R"(a bare number means "at least", but for this metric lower is better. Write {{"below": {0}}} to stop once it is that low, or {{"above": {0}}} to stop a trial that diverges.)",
              to_text(bound)));
    } else {
      conditions.push_back({.metric = metric, .bound = bound.get<double>()});
    }
  }
  return conditions;
}

// Reads a number in billionths: shares for CPUs and GPUs, and bytes for gigabytes.
std::int64_t read_amount(Options& options, const std::string& key, double fallback) {
  const double amount = options.number(key, at_least(0), fallback);
  if (amount > 1e6 || (amount > 0 && amount < 1e-4)) {
    reject_value(options.place_of(key), "0, or from 0.0001 to a million", amount);
  }
  return to_share(amount);
}

Resources read_resources(Options& config) {
  Options options = config.nested("resources_per_trial");
  const Resources resources{.cpu = read_amount(options, "cpu", 1),
                            .gpu = read_amount(options, "gpu", 0),
                            .gpu_bytes = read_amount(options, "gpu_memory_gb", 0),
                            .workers = options.integer("workers", at_least(1)).value_or(1),
                            .is_group = options.raw("workers") != nullptr,
                            .lanes = config.integer("trials_per_worker", at_least(1)).value_or(1)};
  if (resources.lanes > 1024) reject_value("trials_per_worker", "at most 1,024", resources.lanes);
  if (resources.lanes > 1 && resources.is_group) {
    options.fail(
        "workers",
        "a trial cannot both span workers and share one. Remove this or trials_per_worker.");
  }
  if (resources.workers > 10'000)
    reject_value(options.place_of("workers"), "at most 10,000", resources.workers);
  if (resources.gpu > whole_share && resources.gpu % whole_share != 0) {
    reject_value(options.place_of("gpu"), "a fraction of one device, or a whole number of them",
                 from_share(resources.gpu));
  }
  if (resources.gpu > 0 && resources.gpu_bytes > 0) {
    options.fail("gpu_memory_gb", R"(give either this or "gpu", not both.)");
  }
  config.resolve("resources_per_trial", options.finish());
  return resources;
}

CheckpointSettings read_checkpoint(Options& config) {
  Options options = config.nested("checkpoint");
  CheckpointSettings settings{.frequency = options.integer("frequency", at_least(0)),
                              .at_end = options.flag("at_end", true),
                              .num_to_keep = options.integer("num_to_keep", at_least(0)),
                              .keep_best = options.integer("keep_best", at_least(0))};
  if (options.raw("keep_by") != nullptr) {
    Options ranking = options.nested("keep_by");
    settings.keep_by = read_goal(ranking);
    options.resolve("keep_by", ranking.finish());
  }
  config.resolve("checkpoint", options.finish());
  return settings;
}

DriverHooks read_driver(Options& config) {
  if (!config.has("driver") || config.raw("driver") == nullptr) return {};
  Options options = config.nested("driver");
  const DriverHooks hooks{.configs = options.flag("configs", false),
                          .results = options.flag("results", false),
                          .events = options.flag("events", false)};
  config.resolve("driver", options.finish());
  return hooks;
}

std::vector<std::filesystem::path> read_warm_start(Options& config, const Experiment& experiment) {
  std::vector<std::filesystem::path> dirs;
  const Json* given = config.raw("warm_start");
  if (given == nullptr) return dirs;
  if (!given->is_array() || !std::ranges::all_of(*given, &Json::is_string))
    reject_value("warm_start", "a list of experiment directories", *given);
  for (const Json& dir : *given) dirs.push_back(experiment.base_dir / dir.get<std::string>());
  if (!dirs.empty() && !experiment.searcher->takes_warm_start()) {
    config.fail("warm_start",
                R"(this search learns from no results. Set "search" to "auto", "tpe" or "gp".)");
  }
  return dirs;
}

// Without `num_samples`, whether trials are created until the budget is spent. A grid or a
// population has a size of its own.
bool is_ended_by_budget(const Experiment& experiment) {
  const Problem& problem = experiment.problem;
  return problem.space.grid_size() == 1 && problem.scheduler.mutations.empty() &&
         (experiment.iteration_budget != countless ||
          (problem.scheduler.plans_budget && experiment.time_budget_s != forever));
}

Experiment read(const Spec& spec, const Registry& registry, bool is_new) {
  Options config(spec.document(), "");
  Experiment experiment;
  experiment.name = config.text("name", experiment_name(spec));
  experiment.base_dir = spec.base_dir();
  config.required("trainable",
                  R"(names a built-in trainable, or yours: {"python": "train.py:train"})");

  Problem& problem = experiment.problem;
  problem.is_new = is_new;
  if (const Json* space = config.raw("param_space")) {
    if (is_new) refuse_foreign_domains(*space, "param_space");
    problem.space = read_space(*space, "param_space");
  } else {
    config.resolve("param_space", Json::object());
  }
  problem.objective = read_objective(config);
  problem.seed = static_cast<std::uint64_t>(config.integer("seed", at_least(-forever), 0));
  experiment.time_budget_s = config.number("time_budget_s", above(0)).value_or(forever);
  experiment.iteration_budget = config.integer("iteration_budget", at_least(1)).value_or(countless);
  const bool has_num_samples = config.raw("num_samples") != nullptr;
  problem.num_samples = read_limit(config, "num_samples", 1);
  experiment.scheduler = read_algorithm(config, "scheduler", registry.schedulers, "fifo", problem);
  experiment.problem.scheduler = experiment.scheduler->traits();
  if (is_new) refuse_misspelt_mutations(problem);
  add_mutated_parameters(problem);
  if (!has_num_samples && is_ended_by_budget(experiment)) {
    problem.num_samples = countless;
    config.resolve("num_samples", -1);
  }
  const bool is_auto = problem.scheduler.plans_budget && problem.space.grid_size() == 1;
  experiment.searcher =
      read_algorithm(config, "search", registry.searchers, is_auto ? "auto" : "random", problem);
  if (is_of_reruns(spec.document())) read_reruns(config, experiment);
  experiment.max_trials = experiment.searcher->trial_count(problem.num_samples);
  experiment.warm_start = read_warm_start(config, experiment);
  experiment.trainable = read_trainable(config, registry, problem);

  experiment.stop = read_stop(config, problem);
  experiment.patience = config.integer("patience", at_least(1)).value_or(countless);
  experiment.resources = read_resources(config);
  experiment.max_concurrent_trials =
      config.integer("max_concurrent_trials", at_least(1)).value_or(countless);
  experiment.reuse_actors = config.flag("reuse_actors", true);
  experiment.max_failures = read_limit(config, "max_failures", 0);
  experiment.fail_fast = config.raw("fail_fast") != nullptr && config.flag("fail_fast", false);
  experiment.driver = read_driver(config);
  experiment.checkpoint = read_checkpoint(config);
  if (const auto path = config.text("restore")) experiment.restore = spec.base_dir() / *path;
  experiment.iteration_timeout_s = config.number("iteration_timeout_s", above(0)).value_or(forever);
  experiment.shutdown_grace_s = config.number("shutdown_grace_s", at_least(0), 30);
  experiment.tensorboard = config.flag("tensorboard", true);
  experiment.resolved = config.finish();
  refuse_conflicts(experiment);
  return experiment;
}

}  // namespace

std::string experiment_name(const Spec& spec) {
  const Json name = spec.document().value("name", Json());
  if (name.is_string()) return name.get<std::string>();
  const std::string stem = std::filesystem::path(spec.origin()).stem();
  return stem.empty() ? "experiment" : stem;
}

Experiment read_experiment(const Spec& spec, const Registry& registry, bool is_new) {
  try {
    return read(spec, registry, is_new && !is_of_reruns(spec.document()));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", spec.origin(), error.what()));
  }
}

}  // namespace tune
