#include "tune/views/terminal/status.hpp"

#include <fmt/format.h>

#include <optional>
#include <set>
#include <vector>

#include "tune/core/json_text.hpp"
#include "tune/core/rerun.hpp"
#include "tune/core/text.hpp"
#include "tune/views/confirmation.hpp"
#include "tune/views/front.hpp"
#include "tune/views/results.hpp"
#include "tune/views/terminal/summary.hpp"
#include "tune/views/winners.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

std::set<std::string> parameters_to_show(const std::vector<TrialState>& trials) {
  std::vector<const Config*> configs;
  configs.reserve(trials.size());
  for (const TrialState& trial : trials) configs.push_back(&trial.config);
  return varying_parameters(configs);
}

// With one objective: its last value, and the one that counts. Otherwise: each metric in the result
// that counts, or else in the last, and how that stands.
std::vector<std::vector<std::string>> score_columns(const ExperimentState& state) {
  const Objective& objective = state.objective();
  std::vector<std::vector<std::string>> rows{metric_headings(state)};
  const char* ranked = objective.ranks_by_last() ? "score" : "best";
  rows.front().emplace_back(objective.is_tradeoff() ? "standing" : ranked);
  rows.resize(state.trials().size() + 1);
  const auto front = has_front(state) ? pareto_front(state) : std::vector<Moment>();
  for (const Moment& each : best_first(state)) {
    const Result* last = each.trial->reported.last.get();
    auto& row = rows[each.trial->id.value + 1];
    if (objective.is_tradeoff()) {
      row = brief_metrics(each.result != nullptr ? each.result : last, objective);
      row.emplace_back(standing_of(each, front, state));
    } else {
      row = {brief_metric(last, objective.metric), brief_metric(each.result, objective.metric)};
    }
  }
  return rows;
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace

void write_status_table(std::ostream& out, const Snapshot& snapshot) {
  const ExperimentState& state = snapshot.state;
  out << fmt::format("{} ({}), after {}: {}\n\n", printable(snapshot.name()),
                     snapshot.is_live ? "live" : "not live", duration(state.elapsed_s()),
                     status_counts(state, snapshot.is_live));
  const std::set<std::string> parameters = parameters_to_show(state.trials());
  const auto scores = score_columns(state);
  std::vector<std::vector<std::string>> rows{{"trial", "status", "iteration", "time"}};
  add_cells(rows.front(), scores.front());
  for (const std::string& path : parameters) rows.front().push_back(printable(path, 40));
  rows.front().emplace_back("end");
  if (purpose_of(state) != Purpose::search) rows.front().emplace_back("rerun of");
  for (const TrialState& trial : state.trials()) {
    const Progress& progress = trial.reported;
    rows.push_back({fmt::to_string(trial.id.value),
                    std::string(to_string(snapshot.status_of(trial))),
                    fmt::to_string(trial.result_count()),
                    progress.last ? duration(progress.last->time_total_s) : "-"});
    add_cells(rows.back(), scores[trial.id.value + 1]);
    add_parameters(rows.back(), trial.config, parameters);
    rows.back().emplace_back(ending_of(trial));
    if (trial.rerun) rows.back().push_back(origin_of(trial));
  }
  out << table(rows);
  if (const auto confirmation = read_confirmation(snapshot))
    out << '\n' << confirmation->describe();
  if (const std::string errors = describe_errors(state, snapshot.dir); !errors.empty())
    out << '\n' << errors;
  for (const WarningRaised& warning : state.warnings())
    out << "\nWarning: " << printable(warning.text, 2000) << '\n';
}

void write_status_json(std::ostream& out, const Snapshot& snapshot) {
  const ExperimentState& state = snapshot.state;
  const Json& metric = snapshot.config.at("metric");
  out << fmt::format(R"({{"name":{},"metric":{},"live":{},"elapsed_s":{},"warnings":{},"trials":[)",
                     to_text(snapshot.name()), to_text(metric), snapshot.is_live, state.elapsed_s(),
                     to_text(warning_texts(state)));
  for (const TrialResult& trial : trials_of(snapshot)) {
    const TrialState& whole = state.trial({trial.id});
    const auto& reason = trial.end_reason;
    Json checkpoints = Json::array();
    for (const Checkpoint& each : whole.checkpoints) {
      checkpoints.push_back({{"path", snapshot.dir.checkpoint(whole.id, each.id)},
                             {"training_iteration", each.progress.last->iteration}});
    }
    out << (trial.id == 0 ? "\n" : ",\n")
        << to_text(
               {{"id", trial.id},
                {"status", to_string(trial.status)},
                {"config", trial.config.json()},
                {"training_iteration", trial.training_iteration},
                {"time_total_s", trial.time_total_s},
                {"metrics", trial.metrics},
                {"summary", trial.summary},
                {"score", or_null(trial.score)},
                {"rank", or_null(trial.rank)},
                {"feasible", or_null(trial.feasible)},
                {"on_front", trial.on_front},
                {"checkpoint", or_null(trial.checkpoint)},
                {"checkpoints", std::move(checkpoints)},
                {"end_reason",
                 reason ? Json(end_reason_names.at(static_cast<std::size_t>(*reason))) : Json()},
                {"error_after_limit",
                 whole.error_after_limit.empty() ? Json() : Json(whole.error_after_limit)},
                {"error", trial.status == TrialStatus::error ? Json(trial.error) : Json()},
                {"rerun_of", whole.rerun ? Json(whole.rerun->original().value) : Json()}});
  }
  const auto confirmation = read_confirmation(snapshot);
  out << "\n],\"confirmation\":" << to_text(confirmation ? confirmation->json() : Json()) << "}\n";
}

}  // namespace tune
