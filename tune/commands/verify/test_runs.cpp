#include "tune/commands/verify/test_runs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tune/commands/run/preflight.hpp"
#include "tune/commands/verify/parameters.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"

namespace tune {

namespace fs = std::filesystem;

TestRuns::TestRuns(const Experiment& experiment, const Capacity& capacity, std::int64_t steps)
    : experiment_(&experiment),
      configs_(first_configs(experiment, 2)),
      steps_(steps),
      worker_(experiment, capacity) {
  if (configs_.empty()) throw UsageError("the search gives no config to try.");
}

const Trace& TestRuns::train_baseline() {
  first_ = run_alone(fresh(config()));
  if (first_.results.empty()) return first_;
  has_ended_ = std::ssize(first_.results) < steps_;
  steps_ = std::ssize(first_.results);

  // This run saves a checkpoint half way, and is the reference for all comparisons.
  Segment saved = fresh(configs_.front());
  saved.save_at = steps_ / 2;
  saved.save_to = checkpoint();
  saved_dir_ = saved.start.dir;
  Trace reference = run_alone(saved);
  // A checkpoint of the last result leaves nothing to compare.
  saved_at_ = reference.saved_at < steps_ ? reference.saved_at : 0;
  // A script exits to save, so that run was not uninterrupted.
  if (experiment_->trainable.saves_at_until()) reference = run_alone(fresh(configs_.front()));
  baseline_ =
      repeated({reference.results, first_.results}, [this] { return fresh(configs_.front()); });
  return first_;
}

bool TestRuns::has_scores() const {
  return std::ranges::any_of(first_.results, [this](const Result& result) {
    return result.number(experiment_->problem.objective.metric).has_value();
  });
}

Config TestRuns::another_config() const {
  Json config = configs_.back().json();
  for (const Mutation& mutation : experiment_->problem.scheduler.mutations) {
    Json* value = find_path(config, mutation.path);
    const Json* first = find_path(configs_.front().json(), mutation.path);
    if (value == nullptr || first == nullptr || *value != *first) continue;
    if (const auto others = other_values(mutation.values, *value); !others.empty())
      *value = others.front();
  }
  return Config(std::move(config));
}

Baseline TestRuns::repeated(std::vector<Curve> runs, const std::function<Segment()>& make) {
  const std::string& metric = experiment_->problem.objective.metric;
  if (Baseline pair(runs, metric); pair.is_exact()) return pair;
  while (runs.size() < noisy_runs) runs.push_back(run_alone(make()).results);
  return {std::move(runs), metric};
}

Trace TestRuns::run_alone(const Segment& segment) {
  worker_.dismiss();
  return worker_.run(segment);
}

Segment TestRuns::fresh(const Config& config, TrialId trial) {
  Segment segment = first_segment(*experiment_, trial, config, new_folder());
  segment.last_iteration = steps_;
  return segment;
}

Segment TestRuns::resumed() {
  Segment segment = fresh(configs_.front());
  segment.start.dir = saved_dir_;
  segment.start.reason = StartReason::resumed;
  segment.start.iteration = saved_at_;
  segment.start.checkpoint = checkpoint();
  return segment;
}

Segment TestRuns::clone(const Config& config) {
  Segment segment = fresh(config);
  begin_as_clone(segment, *experiment_, TrialId{0}, checkpoint(), saved_at_);
  return segment;
}

fs::path TestRuns::new_folder() { return scratch_.path() / fmt::to_string(folders_++); }

Json checkpoint_note(const fs::path& checkpoint, std::string_view path) {
  const fs::path file = checkpoint / protocol::generators_file;
  if (!fs::exists(file)) return {};
  const Json generators = parse_json(read_file(file));
  const Json* note = find_path(generators, path);
  return note != nullptr ? *note : Json();
}

}  // namespace tune
