#include "tune/views/report/report_data.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "tune/core/inheritance.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/lineage.hpp"
#include "tune/core/pareto.hpp"
#include "tune/views/confirmation.hpp"
#include "tune/views/front.hpp"
#include "tune/views/report/best_so_far.hpp"
#include "tune/views/report/importance.hpp"
#include "tune/views/report/tradeoff_data.hpp"
#include "tune/views/snapshot.hpp"
#include "tune/views/winners.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

// Null where there is nothing to plot.
Json metric_in(const Result* result, const Objective& objective) {
  const auto value = result != nullptr ? result->number(objective.metric) : std::nullopt;
  return value && std::isfinite(*value) ? Json(*value) : Json();
}

class Timeline final : public History<TimedValue> {
 public:
  void on_trial_started(const TrialStarted& fact, const ExperimentState& state) override {
    open_[fact.trial] = attempts_.size();
    attempts_.push_back({{"trial", fact.trial.value},
                         {"from", state.elapsed_s()},
                         {"to", state.elapsed_s()},
                         {"ending", "unfinished"},
                         {"pid", fact.pid},
                         {"gpus", fact.gpus},
                         {"nodes", fact.nodes.value_or("")}});
  }

  void on_result_reported(const ResultReported& fact, const ExperimentState& state) override {
    History::on_result_reported(fact, state);
    attempts_[open_.at(fact.trial)]["to"] = state.elapsed_s();
  }

  void on_trial_paused(const TrialPaused& fact, const ExperimentState& state) override {
    close(fact.trial, "paused", state);
  }
  void on_trial_ended(const TrialEnded& fact, const ExperimentState& state) override {
    const char* ending =
        fact.reason == EndReason::scheduler ? "ended by the scheduler" : "finished";
    close(fact.trial, is_provisional(fact.reason) ? "paused" : ending, state);
  }
  void on_attempt_failed(const AttemptFailed& fact, const ExperimentState& state) override {
    const bool is_shared = fact.decision == RetryDecision::retry_split;
    close(fact.trial, is_shared ? "stack failed" : "failed", state);
  }

  [[nodiscard]] const Json& attempts() const { return attempts_; }

 private:
  void close(TrialId trial, const char* ending, const ExperimentState& state) {
    if (const auto entry = open_.extract(trial))
      attempts_[entry.mapped()].update({{"to", state.elapsed_s()}, {"ending", ending}});
  }

  Json attempts_ = Json::array();
  std::map<TrialId, std::size_t> open_;
};

const Config& config_of(const Moment& moment) {
  return moment.result != nullptr ? moment.config() : moment.trial->config;
}

Json values_of(const Config& config, const std::set<std::string>& paths) {
  Json values = Json::array();
  for (const std::string& path : paths) {
    const Json* value = find_path(config.json(), path);
    Json& cell = values.emplace_back(value != nullptr ? *value : Json());
    if (value != nullptr && !cell.is_number() && !cell.is_string()) cell = to_text(cell);
  }
  return values;
}

Json table_of(const Snapshot& snapshot, const std::set<std::string>& paths) {
  const Objective& objective = snapshot.state.objective();
  Json rows = Json::array();
  const auto front =
      has_front(snapshot.state) ? pareto_front(snapshot.state) : std::vector<Moment>();
  for (const Moment& moment : best_first(snapshot.state)) {
    const TrialState* trial = moment.trial;
    const auto& last = trial->reported.last;
    const std::string& error = trial->error.empty() ? trial->error_after_limit : trial->error;
    rows.push_back({{"id", trial->id.value},
                    {"status", to_string(snapshot.status_of(*trial))},
                    {"iterations", trial->result_count()},
                    {"seconds", last ? last->time_total_s : 0.0},
                    {"best", metric_in(moment.result, objective)},
                    {"standing", standing_of(moment, front, snapshot.state)},
                    {"last", metric_in(last.get(), objective)},
                    {"values", values_of(config_of(moment), paths)},
                    {"rerun of", origin_of(*trial)},
                    {"end", ending_of(*trial)},
                    {"summary", trial->summary ? brief_pairs(trial->summary->metrics) : ""},
                    {"error", error.substr(0, error.find('\n'))}});
  }
  return rows;
}

// Plots about 200 curves: the best 100 trials and an even sample of the rest. A long curve is
// thinned to about 300 points.
Json curves_of(const ExperimentState& state, const Timeline& history) {
  constexpr std::size_t most = 200;
  constexpr std::size_t longest = 300;
  const auto trials = best_first(state);
  Json curves = Json::array();
  for (std::size_t i = 0; i < trials.size();
       i += i < most / 2 ? 1 : 1 + ((trials.size() - 1) / most * 2)) {
    const TrialState& trial = *trials[i].trial;
    const auto& points = history.rows_of(trial.id);
    Json curve{{"trial", trial.id.value}, {"x", Json::array()}, {"y", Json::array()}};
    for (std::size_t step = 1, next = 1; step <= points.size(); ++step) {
      const bool is_landmark =
          step == points.size() ||
          (trial.reported.best && std::cmp_equal(step, trial.reported.best->iteration));
      if (!std::isfinite(points[step - 1].value) || (step < next && !is_landmark)) continue;
      curve["x"].push_back(step);
      curve["y"].push_back(points[step - 1].value);
      next = step + 1 + (points.size() / longest);
    }
    curves.push_back(std::move(curve));
  }
  return curves;
}

// A parameter that is inactive lies below all its values.
Feature feature_of(const std::string& path, const std::vector<const Config*>& configs) {
  Feature numbers;
  Feature categories{.is_category = true};
  std::map<std::string, double> codes;
  for (const Config* config : configs) {
    const Json* value = find_path(config->json(), path);
    if (value == nullptr || value->is_number())
      numbers.values.push_back(value != nullptr ? value->get<double>() : -HUGE_VAL);
    categories.values.push_back(
        codes.emplace(value != nullptr ? to_text(*value) : "", codes.size()).first->second);
  }
  return numbers.values.size() == configs.size() ? numbers : categories;
}

// Null where there are too few trials to tell. One that failed or diverged counts as the worst.
Json importances_of(const ExperimentState& state, const std::set<std::string>& paths) {
  constexpr std::size_t fewest = 10;
  std::vector<const Config*> configs;
  std::vector<Rating> ratings;
  for (const TrialState& trial : state.trials()) {
    const Result* best = state.ranked_result(trial);
    if (best == nullptr && !trial.has_ended()) continue;
    configs.push_back(&config_of({.trial = &trial, .result = best}));
    ratings.push_back(best != nullptr ? state.objective().rate(*best).value() : Rating());
  }
  if (ratings.size() < fewest) return {};
  std::vector<Feature> features;
  features.reserve(paths.size());
  for (const std::string& path : paths) features.push_back(feature_of(path, configs));
  return importances(features, merits_of(ratings));
}

// Whether each parameter has a log scale. Null if the config does not show that, as inside a
// choice.
Json log_scales_of(const Json& config, const std::set<std::string>& paths) {
  Json scales = Json::array();
  for (const std::string& path : paths) {
    const Json* domain = find_path(config, "param_space/" + path);
    const bool is_range = domain != nullptr && domain->is_object() && domain->size() == 1 &&
                          !domain->contains("choice") && !domain->contains("grid_search");
    scales.push_back(is_range ? Json(domain->begin().key().find("log") != std::string::npos)
                              : Json());
  }
  return scales;
}

Json stretches_as_json(const std::vector<Stretch>& stretches, const std::set<std::string>& paths) {
  Json list = Json::array();
  for (const Stretch& stretch : stretches) {
    list.push_back({{"trial", stretch.trial.value},
                    {"from", stretch.from},
                    {"to", stretch.to},
                    {"values", values_of(*stretch.config, paths)}});
  }
  return list;
}

// Null where no trial has exploited another.
Json population_of(const ExperimentState& state, const std::set<std::string>& paths) {
  Json exploits = Json::array();
  for (const TrialState& trial : state.trials()) {
    for (const Inheritance* each = trial.inheritance; each != nullptr; each = each->previous) {
      exploits.push_back({{"trial", trial.id.value},
                          {"at", each->iteration()},
                          {"donor", each->source.trial.value},
                          {"donor_at", each->source_iteration}});
    }
  }
  if (exploits.empty()) return {};
  Json members = Json::array();
  for (const TrialState& trial : state.trials())
    members.push_back(stretches_as_json(own_stretches(trial), paths));
  const auto best = state.best();
  return {
      {"exploits", std::move(exploits)},
      {"members", std::move(members)},
      {"winner", stretches_as_json(best ? lineage(*best, state) : std::vector<Stretch>(), paths)}};
}

}  // namespace

Json report_data(const ExperimentDir& dir) {
  Timeline history;
  const Snapshot snapshot = read_snapshot(dir, &history);
  const ExperimentState& state = snapshot.state;
  std::vector<const Config*> configs;
  for (const TrialState& trial : state.trials()) {
    for (const Stretch& stretch : own_stretches(trial)) configs.push_back(stretch.config);
  }
  const std::set<std::string> paths = varying_parameters(configs);
  const auto best = state.best();
  const auto confirmation = read_confirmation(snapshot);
  return {{"name", snapshot.name()},
          {"metric", metric_with_unit(state)},
          {"maximise", state.objective().maximise},
          {"scope", state.objective().ranks_by_last() ? "last" : "all"},
          {"summary",
           status_counts(state, snapshot.is_live) + ", after " + duration(state.elapsed_s())},
          {"warnings", warning_texts(state)},
          {"confirmation", confirmation ? Json{{"verdict", confirmation->verdict()},
                                               {"rows", confirmation->rows()},
                                               {"trials", confirmation->json().at("trials")}}
                                        : Json()},
          {"seconds", state.elapsed_s()},
          {"config", to_text(snapshot.config, 2)},
          {"best_config", best && !has_front(state) ? to_text(best->config().json(), 2) : ""},
          {"parameters", paths},
          {"log_scales", log_scales_of(snapshot.config, paths)},
          {"trials", table_of(snapshot, paths)},
          {"curves", curves_of(state, history)},
          {"records", records_of(state, history)},
          {"tradeoff", tradeoff_data(state, history)},
          {"importances", importances_of(state, paths)},
          {"attempts", history.attempts()},
          {"population", population_of(state, paths)}};
}

}  // namespace tune
