#include "tune/commands/verify/verify.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tune/commands/run/preflight.hpp"
#include "tune/commands/solo/scratch_folder.hpp"
#include "tune/commands/solo/solo_runner.hpp"
#include "tune/commands/verify/across_devices.hpp"
#include "tune/commands/verify/baseline.hpp"
#include "tune/commands/verify/lanes.hpp"
#include "tune/commands/verify/parameters.hpp"
#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;
using enum Finding::Kind;

// How many runs measure the spread of a trainable that is not deterministic.
constexpr std::size_t noisy_runs = 5;

// The metrics that a clone and a fresh trial report alike. They depend only on the config and the
// iteration, as a scheduled learning rate does, and so prove nothing about the training.
std::set<std::string> metrics_of_config(const Curve& cloned, const Curve& fresh) {
  std::set<std::string> same;
  for (const Result& result : cloned) {
    for (const auto& leaf : leaves(result.metrics)) {
      if (agree_on(leaf.first, cloned, fresh)) same.insert(leaf.first);
    }
  }
  return same;
}

// What the worker has noted in a checkpoint beside its generators, or null.
Json checkpoint_note(const fs::path& checkpoint, std::string_view path) {
  const fs::path file = checkpoint / protocol::generators_file;
  if (!fs::exists(file)) return {};
  const Json generators = parse_json(read_file(file));
  const Json* note = find_path(generators, path);
  return note != nullptr ? *note : Json();
}

// Of the random generators' state after the set-up of the attempt that saved this checkpoint.
Json set_up_checksum(const fs::path& checkpoint) {
  return checkpoint_note(checkpoint, "loop/set_up");
}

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

class Verifier {
 public:
  Verifier(const Experiment& experiment, const Capacity& capacity, std::int64_t steps)
      : experiment_(&experiment),
        configs_(first_configs(experiment, 2)),
        steps_(steps),
        worker_(experiment, capacity) {
    if (configs_.empty()) throw UsageError("the search gives no config to try.");
  }

  void run(const std::function<void(const Finding&)>& report) {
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
    if (check("it trains and reports", [this] { return check_training(); })) {
      if (experiment_->trainable.script)
        check("these lines are its results", [this] { return CheckOutcome{passed, lines_read_}; });
      const bool reuses =
          check("a reused worker equals a fresh one", [this] { return check_reuse(); });
      const bool restores = check("a restored trial equals an uninterrupted one",
                                  [this] { return check_restoring(); });
      if (worker_.shared() || experiment_->resources.lanes > 1)
        check("a lane equals a lone trial", [this] { return check_lanes(); });
      if (experiment_->resources.wants_gpu()) {
        check("a checkpoint moves from the GPU to the CPU and back",
              [&] { return check_devices(restores); });
      }
      if (has_parameters_to_check(experiment_->problem, configs_.front())) {
        check("each searched parameter has an effect", [&] { return check_parameters(reuses); });
      }
      if (!experiment_->problem.scheduler.mutations.empty()) {
        check("a clone sets up as its donor did", [this] { return check_set_up(); });
      }
      for (const Mutation& mutation : experiment_->problem.scheduler.mutations) {
        check(fmt::format("a mutated \"{}\" takes effect", printable(mutation.path)),
              [&] { return check_mutation(mutation); });
      }
    }
    worker_.dismiss();
  }

 private:
  CheckOutcome check_training() {
    const Trace first = run_alone(fresh(configs_.front()));
    const std::string& metric = experiment_->problem.objective.metric;
    if (first.results.empty()) return {failed, "it ended without a result."};
    can_save_ = first.can_save;
    lines_read_ = describe_lines(first);
    seconds_ = first.seconds;
    has_ended_ = std::ssize(first.results) < steps_;
    steps_ = std::ssize(first.results);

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
    fresh_ =
        repeated({reference.results, first.results}, [this] { return fresh(configs_.front()); });

    has_scores_ = std::ranges::any_of(
        first.results, [&](const Result& result) { return result.number(metric).has_value(); });
    if (!has_scores_) {
      const auto names = keys_of(leaves(first.results.back().metrics));
      const std::string seen =
          fmt::format("none of its first {} has a number for \"{}\".",
                      counted(static_cast<double>(steps_), "result"), printable(metric));
      if (nearest(metric, names).value_or(metric) != metric)
        return {failed, seen + ' ' + suggestion(metric, names)};
      return {unclear, seen + " If it comes later, raise --steps."};
    }
    if (baseline().is_exact()) return {passed, ""};
    return {
        passed,
        fmt::format(
            "it is not deterministic, so only faults well beyond the spread of {} runs show below.",
            noisy_runs)};
  }

  CheckOutcome check_reuse() {
    if (!experiment_->reuse_actors) return {skipped, "reuse_actors is false."};
    Segment before = first_segment(*experiment_, TrialId{1}, another_config(), new_folder());
    before.last_iteration = std::max<std::int64_t>(steps_ / 2, 1);
    run_alone(before);
    return compare(worker_.run(fresh(configs_.front())).results, 0,
                   "after another trial in the same process",
                   "State outlives a trial: look for a static or global variable, or for what "
                   "reset_config leaves as it was.");
  }

  // The search's second config, with each mutated value changed too.
  [[nodiscard]] Config another_config() const {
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

  CheckOutcome check_restoring() {
    if (!can_save_) {
      if (experiment_->problem.scheduler.needs_checkpoints)
        return {failed, experiment_->describe_missing_state()};
      return {skipped, "the trainable tracks no state, so a killed trial starts over."};
    }
    if (steps_ < 2) return {skipped, "the trainable ends after one result."};
    if (saved_at_ == 0) {
      if (experiment_->trainable.script)
        return {skipped, "without {until}, the script saves only at its end."};
      return {unclear,
              fmt::format("none of its results {} to {} came with a checkpoint. If those come "
                          "more seldom, raise --steps.",
                          steps_ / 2, steps_ - 1)};
    }
    Segment rest = resumed();
    if (has_ended_) ++rest.last_iteration;
    return compare(
        run_alone(rest).results, saved_at_, fmt::format("restored from iteration {}", saved_at_),
        checkpoint_note(checkpoint(), "persistent_workers") == true
            ? "A DataLoader with persistent_workers=True draws other random numbers after "
              "a restore, and that cannot be saved. Turn it off, and verify again."
            : "Some state is not in the checkpoint: track the optimizer, and every "
              "counter, schedule and generator that the loop uses.");
  }

  CheckOutcome check_parameters(bool reuses) {
    return tune::check_parameters(
        experiment_->problem, configs_, baseline(), [&](const Config& config) {
          return (reuses ? worker_.run(fresh(config)) : run_alone(fresh(config))).results;
        });
  }

  CheckOutcome check_lanes() {
    const auto segment = [this](TrialId trial, const Config& config) {
      return fresh(config, trial);
    };
    return tune::check_lanes({.baseline = baseline(),
                              .config = configs_.front(),
                              .other = another_config(),
                              .fresh = segment},
                             worker_);
  }

  CheckOutcome check_devices(bool restores) {
    if (saved_at_ == 0) return {skipped, "there is no checkpoint to move."};
    if (!restores) return {skipped, "it does not yet restore on one device."};
    return check_across_devices(
        {.baseline = baseline(),
         .seconds = seconds_,
         .fresh = fresh(configs_.front()),
         .resumed = resumed(),
         .spare_folder = new_folder(),
         .run = [this](const Segment& segment) { return run_alone(segment); }});
  }

  // The weights come from the donor, so a split that differs from the donor's is a leak.
  CheckOutcome check_set_up() {
    if (saved_at_ == 0) return {skipped, "there is no checkpoint to clone."};
    const char* advice =
        "If those draws split the data, the clone is scored on rows that it was trained on.";
    Segment other = clone(configs_.front());
    other.trial = TrialId{1};
    const Curve as_other = run_alone(saving_at_once(other)).results;
    const Deviation deviation = cloned().deviation_of(as_other);
    if (has_other_set_up() || deviation.size > significant_multiple) {
      return {failed,
              fmt::format("with another trial id, {}. {} Seed from trial.seed, not from the id.",
                          has_other_set_up() ? "its set-up draws other random numbers"
                                             : deviation.description,
                          advice)};
    }
    for (const Mutation& mutation : experiment_->problem.scheduler.mutations) {
      Json config = configs_.front().json();
      Json* value = find_path(config, mutation.path);
      const auto others =
          value != nullptr ? other_values(mutation.values, *value) : std::vector<Json>();
      if (others.empty()) continue;
      *value = others.front();
      Segment mutated = saving_at_once(clone(Config(std::move(config))));
      mutated.last_iteration = mutated.save_at;
      try {
        run_alone(mutated);
      } catch (const TrainableFailed&) {
        continue;  // the check of that mutation tells of it
      }
      if (!has_other_set_up()) continue;
      return {failed,
              fmt::format(
                  "with another \"{}\", its set-up draws other random numbers. {} Make the draws "
                  "that depend on it from a generator of their own.",
                  printable(mutation.path), advice)};
    }
    return {passed, ""};
  }

  Segment saving_at_once(Segment segment) {
    segment.save_at = segment.start.iteration + 1;
    segment.save_to = clones_checkpoint_ = new_folder();
    return segment;
  }

  [[nodiscard]] bool has_other_set_up() const {
    const Json clones = set_up_checksum(clones_checkpoint_);
    const Json donors = set_up_checksum(checkpoint());
    return !clones.is_null() && !donors.is_null() && clones != donors;
  }

  const Baseline& cloned() {
    if (!cloned_) {
      const auto make = [this] { return clone(configs_.front()); };
      cloned_ = repeated({run_alone(make()).results, run_alone(make()).results}, make);
    }
    return *cloned_;
  }

  CheckOutcome check_mutation(const Mutation& mutation) {
    if (saved_at_ == 0) return {skipped, "there is no checkpoint to clone."};
    const Json* value = find_path(configs_.front().json(), mutation.path);
    if (value == nullptr) return {skipped, "the first config does not have it."};
    const Baseline& unchanged = cloned();
    const auto run_with = [&](const Json& other, Segment segment) {
      Json config = segment.start.config.json();
      *find_path(config, mutation.path) = other;
      segment.start.config = Config(std::move(config));
      try {
        return run_alone(segment).results;
      } catch (const TrainableFailed& failure) {
        throw TrainableFailed(fmt::format("changed from {} to {}, it fails: {}", to_excerpt(*value),
                                          to_excerpt(other), failure.what()));
      }
    };
    const std::vector<Json> others = other_values(mutation.values, *value);
    if (others.empty()) return {skipped, "it has only one value."};
    double after_restore = 0;
    double from_the_start = 0;
    for (const Json& other : others) {
      const Curve cloned = run_with(other, clone(configs_.front()));
      if (unchanged.deviation_of(cloned).size > significant_multiple) return {passed, ""};
      // The objective may be too coarse to show in a few steps what a loss does show.
      const Curve anew = run_with(other, fresh(configs_.front()));
      const Deviation deviation = unchanged.deviation_of(cloned, metrics_of_config(cloned, anew));
      if (!deviation.aside.empty()) return {passed, ""};
      after_restore = std::max(after_restore, deviation.size);
      from_the_start = std::max(from_the_start, baseline().deviation_of(anew).size);
    }

    const std::string seen = fmt::format("a clone trains the same with {} as with {}",
                                         to_excerpt(others.front()), to_excerpt(*value));
    if (from_the_start >
        significant_multiple * significant_multiple * std::max(after_restore, 1.0)) {
      return {failed,
              seen +
                  ", though a fresh trial does not. Loading the checkpoint overwrites it, or it is "
                  "used only before that. Apply the config's value after loading."};
    }
    if (!has_scores_) return {unclear, seen + ", by the metrics that it has so far."};
    if (!unchanged.is_exact()) {
      return {unclear,
              seen + ", as far as the trainable's own spread lets one see. More --steps may tell."};
    }
    return {failed, seen +
                        ", and so does a fresh trial. The trainable does not use it, or not yet: "
                        "if it acts later, raise --steps."};
  }

  [[nodiscard]] CheckOutcome compare(const Curve& run, std::int64_t from,
                                     const std::string& circumstance,
                                     const std::string& advice) const {
    const std::int64_t reached = from + std::ssize(run);
    const Deviation deviation = baseline().deviation_of(run);
    if (deviation.size > significant_multiple) {
      return {failed, fmt::format("{}, {}. {}", circumstance, deviation.description, advice)};
    }
    if (reached > steps_ && baseline().is_exact()) {
      return {failed, fmt::format("{}, it goes on past its end at iteration {}. Loop on the "
                                  "trial's iteration, not on a counter that starts over.",
                                  circumstance, steps_)};
    }
    if (reached < steps_ && baseline().is_exact()) {
      return {failed, fmt::format("{}, it ends after iteration {}, not {}. {}", circumstance,
                                  reached, steps_, advice)};
    }
    if (!deviation.aside.empty()) {
      if (deviation.is_objective_still) {
        return {failed, fmt::format("{}, {}. {}", circumstance, deviation.aside, advice)};
      }
      return {
          unclear,
          fmt::format("{}, the experiment's metric is the same, but {}. If that is no clock: {}",
                      circumstance, deviation.aside, advice)};
    }
    if (!has_scores_) return {unclear, "the metrics that it has so far are the same."};
    return {passed, ""};
  }

  // If the two runs agree exactly, the trainable is deterministic. Otherwise more runs measure its
  // spread.
  Baseline repeated(std::vector<Curve> runs, const std::function<Segment()>& make) {
    const std::string& metric = experiment_->problem.objective.metric;
    if (Baseline pair(runs, metric); pair.is_exact()) return pair;
    while (runs.size() < noisy_runs) runs.push_back(run_alone(make()).results);
    return {std::move(runs), metric};
  }

  Trace run_alone(const Segment& segment) {
    worker_.dismiss();
    return worker_.run(segment);
  }

  Segment fresh(const Config& config, TrialId trial = {}) {
    Segment segment = first_segment(*experiment_, trial, config, new_folder());
    segment.last_iteration = steps_;
    return segment;
  }

  Segment resumed() {
    Segment segment = fresh(configs_.front());
    segment.start.dir = saved_dir_;
    segment.start.reason = StartReason::resumed;
    segment.start.iteration = saved_at_;
    segment.start.checkpoint = checkpoint();
    return segment;
  }

  Segment clone(const Config& config) {
    Segment segment = fresh(config);
    begin_as_clone(segment, *experiment_, TrialId{0}, checkpoint(), saved_at_);
    return segment;
  }

  fs::path new_folder() { return scratch_.path() / fmt::to_string(folders_++); }
  [[nodiscard]] fs::path checkpoint() const { return scratch_.path() / "checkpoint"; }
  [[nodiscard]] const Baseline& baseline() const { return fresh_.value(); }

  const Experiment* experiment_;
  std::vector<Config> configs_;
  std::int64_t steps_;
  ScratchFolder scratch_{"tune-verify"};
  SoloRunner worker_;
  int folders_ = 0;
  bool can_save_ = false;
  bool has_scores_ = false;
  bool has_ended_ = false;
  // The iteration of the checkpoint that the checks start from, or 0 if there is none.
  std::int64_t saved_at_ = 0;
  std::string lines_read_;
  double seconds_ = 0;
  fs::path saved_dir_;
  fs::path clones_checkpoint_;
  std::optional<Baseline> fresh_;
  std::optional<Baseline> cloned_;
};

}  // namespace

void verify(const Experiment& experiment, const Capacity& capacity, std::int64_t steps,
            const std::function<void(const Finding&)>& report) {
  Verifier(experiment, capacity, steps).run(report);
}

}  // namespace tune
