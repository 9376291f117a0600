#include "tune/views/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "tune/core/json_text.hpp"
#include "tune/core/rerun.hpp"
#include "tune/core/space.hpp"
#include "tune/core/text.hpp"

namespace tune {

std::string brief(const Json& value) {
  constexpr std::size_t longest = 40;
  if (value.is_number_float()) {
    // 1.0 and 1 are different values to a trainable.
    const std::string digits = fmt::format("{:.4g}", value.get<double>());
    return as_integer(value) && digits.find('e') == std::string::npos ? digits + ".0" : digits;
  }
  return printable(value.is_string() ? value.get<std::string>() : to_text(value), longest);
}

void add_parameters(std::vector<std::string>& row, const Config& config,
                    const std::set<std::string>& paths) {
  for (const std::string& path : paths) {
    const Json* value = find_path(config.json(), path);
    row.push_back(value != nullptr ? brief(*value) : "-");
  }
}

std::string brief_pairs(const Json& object) {
  std::string text;
  for (const auto& [path, value] : leaves(object)) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", printable(path), brief(*value));
  }
  return text;
}

std::string brief_metric(const Result* result, const std::string& metric) {
  const auto value = result != nullptr ? result->number(metric) : std::nullopt;
  if (!value) return "-";
  return std::isfinite(*value) ? fmt::format("{:.6g}", *value) : brief(from_number(*value));
}

std::vector<std::string> brief_metrics(const Result* result, const Objective& objective) {
  std::vector<std::string> cells = objective.metrics();
  for (std::string& cell : cells) cell = brief_metric(result, cell);
  return cells;
}

std::string named_metrics(const Result& result, const Objective& objective) {
  std::vector<std::string> pairs = objective.metrics();
  for (std::string& pair : pairs) pair = printable(pair) + ' ' + brief_metric(&result, pair);
  return fmt::to_string(fmt::join(pairs, ", "));
}

std::string describe_goals(const Objective& objective) {
  std::vector<std::string> goals;
  for (const Goal& each : objective.goals())
    goals.push_back((each.maximise ? "maximise " : "minimise ") + printable(each.metric));
  std::vector<std::string> bounds;
  bounds.reserve(objective.constraints.size());
  for (const Constraint& each : objective.constraints) {
    bounds.push_back(fmt::format("{} at {} {}", printable(each.metric),
                                 each.is_upper_bound ? "most" : "least", each.bound));
  }
  return fmt::format("{}{}{}", fmt::join(goals, " and "), bounds.empty() ? "" : ", with ",
                     fmt::join(bounds, " and "));
}

std::string describe_length(const std::vector<Moment>& front) {
  std::set<TrialId> trials;
  for (const Moment& each : front) trials.insert(each.trial->id);
  const std::string results = counted(front.size(), "result");
  return fmt::format("{} of {}", results, counted(trials.size(), "trial"));
}

std::string_view ending_of(const TrialState& trial) {
  constexpr std::array words{"returned",     "stop",  "pruned",           "time budget",
                             "not promoted", "max_t", "iteration budget", "stopper"};
  if (trial.rerun && trial.end_reason == EndReason::max_t) return "as the original";
  if (trial.end_reason) return words.at(static_cast<std::size_t>(*trial.end_reason));
  return trial.is_at_limit ? "finishing" : "";
}

std::string origin_of(const TrialState& trial) {
  if (!trial.rerun) return "";
  const auto& seed = trial.rerun->seed;
  return fmt::format("trial {}{}", trial.rerun->original(),
                     seed ? fmt::format(", seed {}", *seed + 1) : "");
}

std::string describe_size(std::int64_t trials, std::int64_t iteration_budget) {
  std::string limit = trials == countless ? "unlimited trials" : counted(trials, "trial");
  if (iteration_budget == countless) return limit;
  const std::string budget = counted(iteration_budget, "iteration");
  return trials == countless ? budget : fmt::format("{} within {}", limit, budget);
}

std::string duration(double seconds) {
  if (seconds < 59.95) return fmt::format("{:.1f}s", seconds);
  const std::int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string status_counts(const ExperimentState& state, bool is_live) {
  using enum TrialStatus;
  std::vector<std::string> parts;
  const auto add = [&](std::int64_t count, std::string_view word) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, word));
  };
  add(state.count(terminated), "terminated");
  add(state.count(error), "failed");
  add(is_live ? state.count(running) : 0, "running");
  add(state.count(paused) + (is_live ? 0 : state.count(running)), "paused");
  add(state.count(pending), "pending");
  return parts.empty() ? "no trials" : fmt::to_string(fmt::join(parts, ", "));
}

std::vector<std::string> warning_texts(const ExperimentState& state) {
  std::vector<std::string> texts;
  texts.reserve(state.warnings().size());
  for (const WarningRaised& warning : state.warnings()) texts.push_back(warning.text);
  return texts;
}

std::set<std::string> varying_parameters(const std::vector<const Config*>& configs) {
  std::set<std::string> paths;
  const auto add_differences = [&](const Config& config, const Config& other) {
    for (const auto& [path, value] : leaves(config.json())) {
      const Json* counterpart = find_path(other.json(), path);
      const bool varies =
          configs.size() == 1 || counterpart == nullptr || !is_identical(*counterpart, *value);
      if (varies) paths.insert(path);
    }
  };
  for (const Config* config : configs) {
    add_differences(*config, *configs.front());
    add_differences(*configs.front(), *config);
  }
  return paths;
}

// fmt has no function for a text's display width, so measure the padding that it adds.
std::size_t width_of(std::string_view text) {
  const std::size_t ample = 2 * text.size();
  return ample - (fmt::formatted_size("{:{}}", text, ample) - text.size());
}

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) text += fmt::format("{:<{}}  ", row[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string metric_with_unit(const ExperimentState& state) {
  return metric_headings(state).front();
}

// A script's units are journalled as one text, that of the first objective first.
std::vector<std::string> metric_headings(const ExperimentState& state) {
  std::vector<std::string> headings = state.objective().metrics();
  const NotationSeen* units = state.notation(NotationSeen::Aspect::unit);
  if (units == nullptr) return headings;
  const std::string unit = units->value.substr(0, units->value.find(','));
  if (!unit.empty()) headings.front() += fmt::format(" ({})", unit);
  return headings;
}

}  // namespace tune
