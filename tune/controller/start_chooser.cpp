#include "tune/controller/start_chooser.hpp"

#include <fmt/format.h>

#include <utility>

#include "tune/core/inheritance.hpp"
#include "tune/core/lineage.hpp"
#include "tune/core/rerun.hpp"

namespace tune {

attempt::Answer StartChooser::choose(TrialId trial, const Callback& later) {
  const ExperimentState& state = store_->state();
  const auto name = state.restore_point(state.trial(trial)).checkpoint;
  if (!name) return start_of(state.trial(trial));
  store_->verify(*name, [this, trial, name = *name, later](const auto& defect) {
    attempt::Answer answer = defect ? on_defect(trial, name, *defect, later)
                                    : attempt::Answer(start_of(store_->state().trial(trial)));
    if (answer) later(std::move(*answer));
  });
  return std::nullopt;
}

attempt::Answer StartChooser::on_defect(TrialId trial, CheckpointName name,
                                        const Store::Defect& defect, const Callback& later) {
  const std::string& damage = defect.description;
  if (!defect.is_damage) return attempt::Rejected{"has no checkpoint to start from: " + damage};
  // The store has dropped the checkpoint, so the trial's restore point is an earlier one now.
  const ExperimentState& state = store_->state();
  const std::string path = store_->dir().checkpoint(name.trial, name.id);
  const CheckpointId first_suspect =
      saved_since_damage_.emplace(name.trial, state.trial(name.trial).next_checkpoint)
          .first->second;
  // Going back again would train the same steps and damage the same checkpoint for ever.
  if (name.trial == trial && name.id >= first_suspect) {
    return attempt::Rejected{fmt::format(
        "saves checkpoints that change afterwards: in {}, {}. A checkpoint's files must stay as "
        "they are, and so must those that its links lead to.",
        path, damage)};
  }
  const bool has_earlier = state.restore_point(state.trial(trial)).checkpoint.has_value();
  warn_(fmt::format("{} is damaged: {}. Trial {} goes back to {}.", path, damage, trial,
                    has_earlier ? "the one before" : "its start"));
  return choose(trial, later);
}

attempt::StartChosen StartChooser::start_of(const TrialState& trial) const {
  return {tune::start_of(trial, store_->state().restore_point(trial), *experiment_, store_->dir())};
}

protocol::Start start_of(const TrialState& trial, const RestorePoint& point,
                         const Experiment& experiment, const ExperimentDir& dir) {
  protocol::Start start{.config = trial.config_under(point.inheritance),
                        .dir = dir.trial(trial.id),
                        .iteration = point.progress.last ? point.progress.last->iteration : 0,
                        .is_metric_optional = experiment.purpose == Purpose::retrain};
  // With another seed, a clone would split its data anew, and be scored on rows it was trained on.
  TrialId of_set_up = first_ancestor(trial.id, point.inheritance);
  TrialId of_loop = trial.id;
  if (const Rerun* rerun = trial.rerun.get()) {
    const Rerun::Place place = rerun->place_under(point.inheritance);
    of_set_up = rerun->seed_id(rerun->schedule.front());
    of_loop = rerun->seed_id(*place.part);
    start.iteration += place.offset;
    start.known_as = rerun->id.value_or(place.part->trial);
  }
  start.seed = seed_for(experiment.problem.seed, of_set_up, 0);
  if (point.donor) start.loop_seed = seed_for(experiment.problem.seed, of_loop, start.iteration);
  if (point.checkpoint) {
    start.reason = point.donor ? StartReason::cloned : StartReason::resumed;
    start.checkpoint = dir.checkpoint(point.checkpoint->trial, point.checkpoint->id);
  } else if (experiment.restore) {
    start.reason = StartReason::restored;
    start.checkpoint = *experiment.restore;
  }
  start.is_at_limit = trial.is_at_limit && point.progress.last == trial.progress.last;
  return start;
}

}  // namespace tune
