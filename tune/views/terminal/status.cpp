#include "tune/views/terminal/status.hpp"

#include <fmt/format.h>

#include <map>
#include <set>
#include <vector>

#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"
#include "tune/views/terminal/summary.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

std::set<std::string> parameters_to_show(const std::vector<TrialState>& trials) {
  std::vector<const Config*> configs;
  configs.reserve(trials.size());
  for (const TrialState& trial : trials) configs.push_back(&trial.config);
  return varying_parameters(configs);
}

}  // namespace

void write_status_table(std::ostream& out, const Snapshot& snapshot) {
  const ExperimentState& state = snapshot.state;
  out << fmt::format("{} ({}), after {}: {}\n\n", printable(snapshot.name()),
                     snapshot.is_live ? "live" : "not live", duration(state.elapsed_s()),
                     status_counts(state, snapshot.is_live));
  const std::set<std::string> parameters = parameters_to_show(state.trials());
  std::vector<std::vector<std::string>> rows{
      {"trial", "status", "iteration", "time", printable(metric_with_unit(state), 40),
       state.objective().scope == Scope::last ? "score" : "best"}};
  for (const std::string& path : parameters) rows.front().push_back(printable(path, 40));
  rows.front().emplace_back("end");
  for (const TrialState& trial : state.trials()) {
    const Progress& progress = trial.reported;
    rows.push_back({fmt::to_string(trial.id.value),
                    std::string(to_string(snapshot.status_of(trial))),
                    fmt::to_string(trial.result_count()),
                    progress.last ? duration(progress.last->time_total_s) : "-",
                    brief_metric(progress.last.get(), state.objective()),
                    brief_metric(state.ranked_result(trial), state.objective())});
    for (const std::string& path : parameters) {
      const Json* value = find_path(trial.config.json(), path);
      rows.back().push_back(value != nullptr ? brief(*value) : "-");
    }
    rows.back().emplace_back(ending_of(trial));
  }
  out << table(rows);
  if (const std::string errors = describe_errors(state, snapshot.dir); !errors.empty())
    out << '\n' << errors;
  for (const WarningRaised& warning : state.warnings())
    out << "\nWarning: " << printable(warning.text, 2000) << '\n';
}

void write_status_json(std::ostream& out, const Snapshot& snapshot) {
  const ExperimentState& state = snapshot.state;
  const std::string& metric = state.objective().metric;
  std::map<TrialId, std::size_t> ranks;
  for (const TrialState* trial : best_first(state)) ranks.emplace(trial->id, ranks.size() + 1);
  out << fmt::format(R"({{"name":{},"metric":{},"live":{},"elapsed_s":{},"warnings":{},"trials":[)",
                     to_text(snapshot.name()), to_text(metric), snapshot.is_live, state.elapsed_s(),
                     to_text(warning_texts(state)));
  for (const TrialState& trial : state.trials()) {
    const Result* ranked = state.ranked_result(trial);
    const Result* last = trial.reported.last.get();
    const Json checkpoint =
        trial.checkpoints.empty()
            ? Json()
            : Json(snapshot.dir.checkpoint(trial.id, trial.checkpoints.back().id).string());
    out << (trial.id.value == 0 ? "\n" : ",\n")
        << to_text({{"id", trial.id.value},
                    {"status", to_string(snapshot.status_of(trial))},
                    {"config", trial.config.json()},
                    {"training_iteration", trial.result_count()},
                    {"time_total_s", last != nullptr ? last->time_total_s : 0.0},
                    {"metrics", last != nullptr ? last->metrics : Json::object()},
                    {"summary", trial.summary ? trial.summary->metrics : Json()},
                    {"score", ranked != nullptr ? Json(ranked->number(metric).value()) : Json()},
                    {"rank", ranked != nullptr ? Json(ranks.at(trial.id)) : Json()},
                    {"checkpoint", checkpoint},
                    {"end_reason",
                     trial.end_reason
                         ? Json(end_reason_names.at(static_cast<std::size_t>(*trial.end_reason)))
                         : Json()},
                    {"error_after_limit",
                     trial.error_after_limit.empty() ? Json() : Json(trial.error_after_limit)},
                    {"error", trial.status == TrialStatus::error ? Json(trial.error) : Json()}});
  }
  out << "\n]}\n";
}

}  // namespace tune
