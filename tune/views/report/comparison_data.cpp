#include "tune/views/report/comparison_data.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>

#include "tune/core/json_text.hpp"
#include "tune/views/confirmation.hpp"
#include "tune/views/report/best_so_far.hpp"
#include "tune/views/report/tradeoff_data.hpp"
#include "tune/views/snapshot.hpp"
#include "tune/views/winners.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

// By the names that --set takes. A parameter's domain is one value.
void flatten(const Json& value, const std::string& name, std::map<std::string, std::string>& flat) {
  const bool is_domain = value.is_object() && value.size() == 1 && value.front().is_array() &&
                         name.find('.') != std::string::npos;
  if (!value.is_object() || is_domain) {
    flat[name] = value.is_string() ? value.get<std::string>() : to_text(value);
    return;
  }
  for (const auto& [key, member] : value.get_ref<const Json::object_t&>())
    flatten(member, name.empty() ? key : fmt::format("{}.{}", name, key), flat);
}

// A row for each key: its name, and each document's value, or null.
Json rows_of(const std::vector<Json>& documents, bool keeps_equal) {
  std::map<std::string, std::vector<Json>> values;
  for (std::size_t column = 0; column < documents.size(); ++column) {
    std::map<std::string, std::string> flat;
    flatten(documents[column], "", flat);
    for (const auto& [name, text] : flat)
      values.try_emplace(name, documents.size()).first->second[column] = text;
  }
  Json rows = Json::array();
  for (auto& [name, row] : values) {
    if (!keeps_equal && std::ranges::count(row, row.front()) == std::ssize(row)) continue;
    row.insert(row.begin(), name);
    rows.push_back(row);
  }
  return rows;
}

// The end of its path, as far back as tells it from the others.
std::string label_of(const ExperimentDir& dir, const std::vector<ExperimentDir>& all) {
  std::filesystem::path above = dir.root().parent_path();
  const auto label = [&] { return dir.root().lexically_relative(above).string(); };
  const auto is_alike = [&](const ExperimentDir& other) {
    return other.root() != dir.root() && other.root().string().ends_with('/' + label());
  };
  while (above.has_relative_path() && std::ranges::any_of(all, is_alike))
    above = above.parent_path();
  return label();
}

}  // namespace

Json comparison_data(const std::vector<ExperimentDir>& dirs) {
  Json experiments = Json::array();
  std::vector<Json> configs;
  std::vector<Json> best_configs;
  for (const ExperimentDir& dir : dirs) {
    History<TimedValue> history;
    const Snapshot snapshot = read_snapshot(dir, &history);
    const ExperimentState& state = snapshot.state;
    const std::vector<Moment> top = top_of(state, 1);
    const Moment* best = top.empty() || has_front(state) ? nullptr : top.data();
    const auto confirmation = read_confirmation(snapshot);
    configs.push_back(snapshot.config);
    for (const char* internal : {"rerun", "confirm"}) configs.back().erase(internal);
    best_configs.push_back(best != nullptr ? best->config().json() : Json::object());
    experiments.push_back({{"label", label_of(dir, dirs)},
                           {"metric", metric_with_unit(state)},
                           {"maximise", state.objective().maximise},
                           {"trials", status_counts(state, snapshot.is_live)},
                           {"iterations", state.result_count()},
                           {"seconds", state.elapsed_s()},
                           {"duration", duration(state.elapsed_s())},
                           {"best_trial", best != nullptr ? Json(best->trial->id.value) : Json()},
                           {"verdict", confirmation ? Json(confirmation->verdict()) : Json()},
                           {"warnings", warning_texts(state)},
                           {"tradeoff", tradeoff_data(state, history)},
                           {"records", records_of(state, history)}});
  }
  return {{"experiments", std::move(experiments)},
          {"differences", rows_of(configs, false)},
          {"best_configs", rows_of(best_configs, true)}};
}

}  // namespace tune
