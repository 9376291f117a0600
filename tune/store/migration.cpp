#include "tune/store/migration.hpp"

#include <algorithm>
#include <utility>

#include "tune/store/journal.hpp"

namespace tune {
namespace {

using Pointer = Json::json_pointer;

void pin(Description& description, const std::string& path, Json written, Json value) {
  description.config[Pointer(path)] = value;
  description.pins.push_back(
      {.path = path, .written = std::move(written), .value = std::move(value)});
}

// Format 1 stored 1.0 as 1, and read a choice as reals if any of its numbers had a fraction.
Json with_numbers_as_read(Json value, bool is_choice, bool are_lists_choices) {
  if (!value.is_structured()) return value;
  const bool has_reals =
      is_choice && value.is_array() && std::ranges::any_of(value, &Json::is_number_float);
  for (const auto& member : value.items()) {
    Json& item = member.value();
    const bool holds_options = member.key() == "choice" || member.key() == "grid_search" ||
                               (are_lists_choices && value.is_object());
    item = has_reals && item.is_number()
               ? Json(item.get<double>())
               : with_numbers_as_read(std::move(item), holds_options, are_lists_choices);
  }
  return value;
}

void pin_numbers(Description& description) {
  for (const std::string path : {"/trainable", "/param_space", "/scheduler/hyperparam_mutations",
                                 "/scheduler/hyperparam_bounds"}) {
    const Json stored = value_at(description.config, path);
    if (stored.is_object()) {
      pin(description, path, stored,
          with_numbers_as_read(stored, false, path.ends_with("mutations")));
    }
  }
}

void pin_defaults(Description& description) {
  const auto at = [&](const char* path) { return value_at(description.config, path); };
  // Keys that format 1 did not have, with the values that it behaved by.
  const Json type = at("/scheduler/type");
  description.config.emplace("scope", "all");
  if (type == "asha") description.config["scheduler"].emplace("brackets", 1);
  if (at("/search/type") == "random")
    description.config["search"].emplace("constant_grid_search", false);

  if (type == "asha" && at("/scheduler/max_t") == 100)
    pin(description, "/scheduler/max_t", {}, 100);
  if (type == "median" && at("/scheduler/time_attr") == "time_total_s" &&
      at("/scheduler/grace_period") == 1)
    pin(description, "/scheduler/grace_period", {}, 1);

  // keep_best alone meant that finished trials keep nothing else.
  const bool needs_ends = type == "pbt" || type == "pb2" || at("/scheduler/promotion") == true;
  if (at("/checkpoint/keep_best").is_number() && at("/checkpoint/keep_best") > 0 &&
      at("/checkpoint/num_to_keep").is_null() && !needs_ends) {
    pin(description, "/checkpoint/num_to_keep", {}, 0);
  }

  const std::string stop = (Pointer("/stop") / at("/metric").get<std::string>()).to_string();
  if (const Json bound = value_at(description.config, stop);
      bound.is_number() && at("/mode") == "min")
    pin(description, stop, bound, {{"above", bound}});
}

}  // namespace

void migrate(Description& description) {
  if (description.format == format_version) return;
  pin_numbers(description);
  pin_defaults(description);
  description.ranks_summaries = false;
}

// Format 1 did not tell a trial that reached max_t from one that was pruned.
std::vector<Fact> missing_facts(const Description& description, const ExperimentState& state) {
  std::vector<Fact> facts;
  const Json max_t = value_at(description.config, "/scheduler/max_t");
  const Json time_attr = value_at(description.config, "/scheduler/time_attr");
  if (description.format == format_version || !max_t.is_number() || !time_attr.is_string())
    return facts;
  for (const TrialState& trial : state.trials()) {
    if (trial.status == TrialStatus::terminated && trial.end_reason == EndReason::scheduler &&
        trial.progress.last &&
        trial.progress.last->number(time_attr.get<std::string>()).value_or(0) >=
            max_t.get<double>()) {
      facts.emplace_back(TrialEnded{.trial = trial.id, .reason = EndReason::max_t});
    }
  }
  return facts;
}

void migrate_directory(Disk& disk, const ExperimentDir& dir, Description& description) {
  if (description.format == format_version) return;
  ExperimentState state(description.objective());
  const JournalEnd end = read_journal(disk, dir.journal(), [&](const Fact& fact, double elapsed_s) {
    state.apply(fact, elapsed_s);
  });
  JournalWriter journal(disk, dir.journal(), end);
  for (const Fact& fact : missing_facts(description, state))
    journal.append(fact, state.elapsed_s());
  journal.flush();
  disk.sync(dir.journal());
  description.format = format_version;
  write_description(disk, dir, description);
}

}  // namespace tune
