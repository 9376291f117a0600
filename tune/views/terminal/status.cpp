#include "tune/views/terminal/status.hpp"

#include <fmt/format.h>

#include <optional>
#include <set>
#include <vector>

#include "tune/core/json_text.hpp"
#include "tune/core/rerun.hpp"
#include "tune/core/text.hpp"
#include "tune/views/confirmation.hpp"
#include "tune/views/results.hpp"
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
  std::vector<std::vector<std::string>> rows{
      {"trial", "status", "iteration", "time", printable(metric_with_unit(state), 40),
       state.objective().scope == Scope::last ? "score" : "best"}};
  for (const std::string& path : parameters) rows.front().push_back(printable(path, 40));
  rows.front().emplace_back("end");
  if (!state.trials().empty() && state.trials()[0].rerun) rows.front().emplace_back("rerun of");
  for (const TrialState& trial : state.trials()) {
    const Progress& progress = trial.reported;
    rows.push_back({fmt::to_string(trial.id.value),
                    std::string(to_string(snapshot.status_of(trial))),
                    fmt::to_string(trial.result_count()),
                    progress.last ? duration(progress.last->time_total_s) : "-",
                    brief_metric(progress.last.get(), state.objective()),
                    brief_metric(state.ranked_result(trial), state.objective())});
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
  const std::string& metric = state.objective().metric;
  out << fmt::format(R"({{"name":{},"metric":{},"live":{},"elapsed_s":{},"warnings":{},"trials":[)",
                     to_text(snapshot.name()), to_text(metric), snapshot.is_live, state.elapsed_s(),
                     to_text(warning_texts(state)));
  for (const TrialResult& trial : trials_of(snapshot)) {
    const TrialState& whole = state.trial({trial.id});
    const auto& reason = trial.end_reason;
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
                {"checkpoint", or_null(trial.checkpoint)},
                {"end_reason",
                 reason ? Json(end_reason_names.at(static_cast<std::size_t>(*reason))) : Json()},
                {"error_after_limit",
                 whole.error_after_limit.empty() ? Json() : Json(whole.error_after_limit)},
                {"error", trial.status == TrialStatus::error ? Json(trial.error) : Json()},
                {"rerun_of", whole.rerun ? Json(whole.rerun->original().value) : Json()}});
  }
  out << "\n]}\n";
}

}  // namespace tune
