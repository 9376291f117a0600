#include "tune/core/rerun.hpp"

#include <algorithm>
#include <utility>

#include "tune/core/inheritance.hpp"
#include "tune/core/record.hpp"
#include "tune/core/summary.hpp"

namespace tune {
namespace {

// Whether only the trainable's own end gives that result, however long it takes to get there.
bool is_scored_at_end(const Moment& moment, const ExperimentState& state) {
  const TrialState& trial = *moment.trial;
  const Objective& objective = state.objective();
  // As a script does that prints its latency after its last epoch.
  if (moment.result != trial.summary.get()) {
    return trial.end_reason == EndReason::finished && trial.iteration() > 1 &&
           moment.result->iteration == trial.iteration() && !trial.progress.scored_before;
  }
  // With several metrics, a summary that is ranked has a value that no result has.
  if (objective.is_tradeoff()) return true;
  if (!state.has_final_summary(trial)) return false;
  // If the function returns its best score, this trial's best just happened to be its last.
  const auto returns_earlier_score = [&](const TrialState& each) {
    return state.has_scored_summary(each) && !state.has_final_summary(each);
  };
  const auto& last = trial.progress.measured;
  return !last ||
         !is_repeat(objective.score(*moment.result).value(), objective.score(*last).value()) ||
         std::ranges::none_of(state.trials(), returns_earlier_score);
}

}  // namespace

std::optional<bool> Rerun::Part::is_over_by_epoch(const Progress& progress) const {
  const auto now = epoch && !progress.measured ? progress.last->number("epoch") : std::nullopt;
  if (!now) return std::nullopt;
  return now >= epoch;
}

Rerun Rerun::from_json(Json json) {
  FieldReader field(std::move(json));
  Rerun rerun;
  std::vector<Json> parts;
  field("schedule", parts);
  field("limit", rerun.limit);
  field.flag("to_end", rerun.is_to_end);
  field("script_end", rerun.script_end);
  field("seed", rerun.seed);
  field("id", rerun.id);
  for (Json& each : parts) {
    FieldReader member(std::move(each));
    Part& part = rerun.schedule.emplace_back();
    member("trial", part.trial);
    member("config", part.config);
    member("first_iteration", part.from);
    member("last_iteration", part.to);
    member("epoch", part.epoch);
    --part.from;
    if (part.from < 0 || part.to <= part.from) throw Error("a stretch has no iterations");
  }
  if (parts.empty() || rerun.schedule.front().from > 0)
    throw Error("its schedule does not begin at iteration 1");
  return rerun;
}

Json Rerun::json() const {
  Json json{{"schedule", schedule_as_json(stretches())}};
  for (std::size_t index = 0; index < schedule.size(); ++index) {
    if (const auto epoch = schedule[index].epoch) json["schedule"][index]["epoch"] = *epoch;
  }
  if (limit) json["limit"] = *limit;
  if (is_to_end) json["to_end"] = true;
  if (script_end) json["script_end"] = *script_end;
  if (seed) json["seed"] = *seed;
  if (id) json["id"] = id->value;
  return json;
}

std::int64_t Rerun::length() const {
  std::int64_t sum = 0;
  for (const Part& part : schedule) sum += part.to - part.from;
  return sum;
}

std::vector<Stretch> Rerun::stretches() const {
  std::vector<Stretch> all;
  all.reserve(schedule.size());
  for (const Part& part : schedule)
    all.push_back({.trial = part.trial, .config = &part.config, .from = part.from, .to = part.to});
  return all;
}

Rerun::Place Rerun::place_under(const Inheritance* inherited) const {
  const Part* part = schedule.data();
  std::int64_t before = 0;
  for (; inherited != nullptr && part != &schedule.back(); inherited = inherited->previous, ++part)
    before += part->to - part->from;
  Place place{.part = part, .offset = part->from - before};
  if (part != &schedule.back()) place.next_at = part->to - place.offset;
  return place;
}

// Ids below 2^31 have different seeds, and no search has as many trials as that.
TrialId Rerun::seed_id(const Part& part) const {
  return seed ? TrialId{(std::int64_t{1} << 31U) - 1 - *seed} : part.trial;
}

const Result* summary_of_rerun(const TrialState& trial, const ExperimentState& state) {
  if (!state.has_scored_summary(trial)) return nullptr;
  const bool is_at_set_length =
      !trial.rerun->is_to_end && trial.iteration() == trial.rerun->length();
  return is_at_set_length && !state.has_final_summary(trial) ? nullptr : trial.summary.get();
}

Purpose purpose_of(const ExperimentState& state) {
  if (state.trials().empty() || !state.trials().front().rerun) return Purpose::search;
  return state.trials().front().rerun->is_retraining() ? Purpose::retrain : Purpose::confirm;
}

Rerun rerun_of(const Moment& moment, const ExperimentState& state) {
  Rerun rerun{.is_to_end = is_scored_at_end(moment, state)};
  // A summary may repeat an earlier result's score, but the function had to train on to return it.
  const bool is_at_return = rerun.is_to_end && moment.result == moment.trial->summary.get();
  const Result end{.iteration =
                       is_at_return ? moment.trial->summary_returned_at : moment.result->iteration};
  const Rerun* own = moment.trial->rerun.get();
  if (own == nullptr) {
    for (const Stretch& each : lineage({.trial = moment.trial, .result = &end}, state)) {
      rerun.schedule.push_back(
          {.trial = each.trial, .config = *each.config, .from = each.from, .to = each.to});
    }
    return rerun;
  }
  // The trial is a rerun itself, and its lineage does not know the original's ids and iterations.
  const std::int64_t iteration = end.iteration;
  const Rerun::Place place = own->place_under(moment.trial->inheritance_at(iteration));
  rerun.schedule.assign(own->schedule.data(), place.part + 1);
  rerun.schedule.back().to = iteration + place.offset;
  rerun.schedule.back().epoch.reset();
  rerun.script_end = own->script_end;
  rerun.seed = own->seed;
  rerun.id = own->id;
  return rerun;
}

}  // namespace tune
