#include "tune/commands/verify/clones.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tune/commands/verify/parameters.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

namespace fs = std::filesystem;
using enum Finding::Kind;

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

// Of the random generators' state after the set-up of the attempt that saved this checkpoint.
Json set_up_checksum(const fs::path& checkpoint) {
  return checkpoint_note(checkpoint, "loop/set_up");
}

}  // namespace

CheckOutcome CloneChecks::check_set_up() {
  if (runs_->saved_at() == 0) return {skipped, "there is no checkpoint to clone."};
  const char* advice =
      "If those draws split the data, the clone is scored on rows that it was trained on.";
  Segment other = runs_->clone(runs_->config());
  other.trial = TrialId{1};
  const Curve as_other = runs_->run_alone(saving_at_once(other)).results;
  const Deviation deviation = cloned().deviation_of(as_other);
  if (has_other_set_up() || deviation.size > significant_multiple) {
    return {failed,
            fmt::format("with another trial id, {}. {} Seed from trial.seed, not from the id.",
                        has_other_set_up() ? "its set-up draws other random numbers"
                                           : deviation.description,
                        advice)};
  }
  for (const Mutation& mutation : runs_->experiment().problem.scheduler.mutations) {
    Json config = runs_->config().json();
    Json* value = find_path(config, mutation.path);
    const auto others =
        value != nullptr ? other_values(mutation.values, *value) : std::vector<Json>();
    if (others.empty()) continue;
    *value = others.front();
    Segment mutated = saving_at_once(runs_->clone(Config(std::move(config))));
    mutated.last_iteration = mutated.save_at;
    try {
      runs_->run_alone(mutated);
    } catch (const TrainableFailed&) {
      continue;  // the check of that mutation tells of it
    }
    if (!has_other_set_up()) continue;
    return {
        failed,
        fmt::format("with another \"{}\", its set-up draws other random numbers. {} Make the draws "
                    "that depend on it from a generator of their own.",
                    printable(mutation.path), advice)};
  }
  return {passed, ""};
}

Segment CloneChecks::saving_at_once(Segment segment) {
  segment.save_at = segment.start.iteration + 1;
  segment.save_to = clones_checkpoint_ = runs_->new_folder();
  return segment;
}

bool CloneChecks::has_other_set_up() const {
  const Json clones = set_up_checksum(clones_checkpoint_);
  const Json donors = set_up_checksum(runs_->checkpoint());
  return !clones.is_null() && !donors.is_null() && clones != donors;
}

const Baseline& CloneChecks::cloned() {
  if (!cloned_) {
    const auto make = [this] { return runs_->clone(runs_->config()); };
    cloned_ =
        runs_->repeated({runs_->run_alone(make()).results, runs_->run_alone(make()).results}, make);
  }
  return *cloned_;
}

CheckOutcome CloneChecks::check_mutation(const Mutation& mutation) {
  if (runs_->saved_at() == 0) return {skipped, "there is no checkpoint to clone."};
  const Json* value = find_path(runs_->config().json(), mutation.path);
  if (value == nullptr) return {skipped, "the first config does not have it."};
  const Baseline& unchanged = cloned();
  const auto run_with = [&](const Json& other, Segment segment) {
    Json config = segment.start.config.json();
    *find_path(config, mutation.path) = other;
    segment.start.config = Config(std::move(config));
    try {
      return runs_->run_alone(segment).results;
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
    const Curve cloned = run_with(other, runs_->clone(runs_->config()));
    if (unchanged.deviation_of(cloned).size > significant_multiple) return {passed, ""};
    // The objective may be too coarse to show in a few steps what a loss does show.
    const Curve anew = run_with(other, runs_->fresh(runs_->config()));
    const Deviation deviation = unchanged.deviation_of(cloned, metrics_of_config(cloned, anew));
    if (!deviation.aside.empty()) return {passed, ""};
    after_restore = std::max(after_restore, deviation.size);
    from_the_start = std::max(from_the_start, runs_->baseline().deviation_of(anew).size);
  }

  const std::string seen = fmt::format("a clone trains the same with {} as with {}",
                                       to_excerpt(others.front()), to_excerpt(*value));
  if (from_the_start > significant_multiple * significant_multiple * std::max(after_restore, 1.0)) {
    return {failed,
            seen +
                ", though a fresh trial does not. Loading the checkpoint overwrites it, or it is "
                "used only before that. Apply the config's value after loading."};
  }
  if (!runs_->has_scores()) return {unclear, seen + ", by the metrics that it has so far."};
  if (!unchanged.is_exact()) {
    return {unclear,
            seen + ", as far as the trainable's own spread lets one see. More --steps may tell."};
  }
  return {failed, seen +
                      ", and so does a fresh trial. The trainable does not use it, or not yet: "
                      "if it acts later, raise --steps."};
}

}  // namespace tune
