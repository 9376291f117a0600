#include "tune/views/terminal/dashboard.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "tune/core/text.hpp"
#include "tune/views/terminal/summary.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

std::string repeated(std::string_view piece, std::size_t times) {
  std::string text;
  for (std::size_t i = 0; i < times; ++i) text += piece;
  return text;
}

Line title(const RunView& now, const Screen& screen) {
  const std::int64_t ended =
      now.state.count(TrialStatus::terminated) + now.state.count(TrialStatus::error);
  const std::string name = printable(now.plan.name, screen.columns / 4) + "  ";
  std::string figures = now.done ? fmt::format(" {:3.0f}%  ", std::floor(100 * *now.done)) : "";
  figures += now.plan.trials == countless
                 ? counted(ended, "trial")
                 : fmt::format("{}/{} trials", ended, std::max(now.plan.trials, ended));
  if (now.plan.iteration_budget != countless) {
    figures +=
        fmt::format(", {}/{} iterations", now.state.result_count(), now.plan.iteration_budget);
  }
  figures += "  " + duration(now.elapsed_s);
  if (now.left_s) figures += fmt::format(", about {} left", duration(*now.left_s));
  // A fixed allowance for the figures keeps the bar from changing its length as they do.
  const std::size_t allowance = now.plan.iteration_budget == countless ? 46 : 64;
  const std::size_t taken = width_of(name) + std::max(figures.size(), allowance) + 1;
  const std::size_t length =
      now.done && screen.columns > taken ? std::min<std::size_t>(screen.columns - taken, 60) : 0;
  const auto full = static_cast<std::size_t>(now.done.value_or(0) * static_cast<double>(length));
  return {{.text = name, .ink = Ink::bold},
          {.text = repeated(screen.has_unicode ? "━" : "#", full), .ink = Ink::cyan},
          {.text = repeated(screen.has_unicode ? "─" : "-", length - full), .ink = Ink::faint},
          {.text = figures}};
}

Line activity(const RunView& now) {
  Line line{{.text = status_counts(now.state, now.is_live),
             .ink = now.state.count(TrialStatus::error) > 0 ? Ink::red : Ink::plain}};
  const Resources& each = now.plan.per_trial;
  const std::int64_t workers = now.standings.busy_workers() * each.workers;
  const auto add_use = [&](std::int64_t share, double all, std::string_view unit) {
    if (share == 0 || !now.is_live) return;
    const double used = std::round(from_share(share) * static_cast<double>(workers) * 100) / 100;
    line.push_back({.text = all > 0 ? fmt::format("   {} of {}", used, counted(all, unit))
                                    : "   " + counted(used, unit),
                    .ink = Ink::faint});
  };
  double cpus = 0;
  double gpus = 0;
  for (const Node& node : now.capacity) {
    cpus += from_share(node.cpu);
    gpus += static_cast<double>(node.gpus.size());
  }
  add_use(each.cpu, cpus, "CPU");
  add_use(each.gpu, gpus, "GPU");
  add_use(each.gpu_bytes, 0, "GPU gigabyte");
  return line;
}

Line best_so_far(const std::vector<Moment>& leading, const ExperimentState& state) {
  const std::string metric = printable(metric_with_unit(state), 40);
  if (leading.empty()) {
    return {{.text = state.objective().is_tradeoff() ? "nothing to rank yet"
                                                     : fmt::format("no {} yet", metric),
             .ink = Ink::faint}};
  }
  if (state.objective().is_tradeoff()) return {{.text = describe_lead(leading, state)}};
  const auto [trial, best] = leading.front();
  return {{.text = fmt::format("best {} ", metric)},
          {.text = brief_metric(best, state.objective().metric), .ink = Ink::green},
          {.text = fmt::format(", from trial {} at iteration {}", trial->id, best->iteration)}};
}

std::string sparkline(const std::vector<double>& values, const Screen& screen) {
  constexpr std::array blocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr std::array marks{"_", "_", ".", "-", "-", "=", "^", "^"};
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    low = std::min(low, value / 2);
    high = std::max(high, value / 2);
  }
  const std::size_t length = std::min<std::size_t>(values.size(), screen.columns < 120 ? 10 : 32);
  std::string text;
  for (std::size_t i = 1; i <= length; ++i) {
    const double value = values[(i * values.size() / length) - 1];
    if (!std::isfinite(value)) {
      text += ' ';
      continue;
    }
    const double height = high > low ? ((value / 2) - low) / (high - low) : 0.5;
    text += (screen.has_unicode ? blocks : marks).at(static_cast<std::size_t>(height * 7.999));
  }
  return text;
}

// The parameters that vary among the first 20 trials and those shown, so that the columns seldom
// change.
std::set<std::string> parameters_for(const ExperimentState& state,
                                     const std::vector<Moment>& shown) {
  std::vector<const Config*> configs;
  for (const TrialState& trial : state.trials() | std::views::take(20))
    configs.push_back(&trial.config);
  for (const Moment& each : shown) configs.push_back(&each.trial->config);
  return varying_parameters(configs);
}

Line row_for(const Moment& moment, bool is_leader, const std::set<std::string>& parameters,
             const RunView& now, const Screen& screen) {
  const TrialState& trial = *moment.trial;
  const Result* result = moment.result;
  const std::int64_t iteration = result != nullptr ? result->iteration : 0;
  Line row{{.text = trial.rerun ? fmt::format("  {} ({})", trial.id, origin_of(trial))
                                : fmt::format("  {}", trial.id),
            .ink = trial.status == TrialStatus::error ? Ink::red : Ink::plain},
           {.text = fmt::format("{}{}", iteration,
                                trial.is_at_limit && !is_leader ? ", finishing" : "")}};
  for (std::string& cell : brief_metrics(result, now.state.objective()))
    row.push_back({.text = std::move(cell)});
  row.push_back({.text = sparkline(now.standings.outline(trial.id), screen),
                 .ink = is_leader ? Ink::green : Ink::cyan});
  const Config& config = is_leader ? trial.config_at(iteration) : trial.config;
  for (const std::string& path : parameters) {
    const Json* value = find_path(config.json(), path);
    row.push_back({.text = value != nullptr ? printable(brief(*value), screen.columns / 8) : "-"});
  }
  return row;
}

// Pads the cells, and leaves out the columns that do not fit.
void align(std::vector<Line>& rows, std::size_t columns) {
  for (std::size_t column = 0, used = 0;; ++column) {
    std::size_t width = 0;
    for (const Line& row : rows) {
      if (column < row.size()) width = std::max(width, width_of(row[column].text));
    }
    if (width == 0 || used + width >= columns) {
      for (Line& row : rows) row.resize(std::min(row.size(), column));
      return;
    }
    for (Line& row : rows) {
      if (column < row.size()) row[column].text = fmt::format("{:{}}", row[column].text, width + 2);
    }
    used += width + 2;
  }
}

std::vector<Line> trial_tables(const std::vector<Moment>& leaders, const RunView& now,
                               const Screen& screen, std::size_t room) {
  const auto& running = now.standings.running();
  const std::size_t running_count = now.is_live ? running.size() : 0;
  const std::size_t leaders_shown =
      std::min({leaders.size(), Standings::most_leaders, room - std::min(running_count, room / 2)});
  const std::size_t running_shown =
      std::min({running_count, room - leaders_shown, std::size_t{16}});
  std::vector<Moment> shown;
  for (const TrialId id : running | std::views::take(running_shown)) {
    const TrialState& trial = now.state.trial(id);
    shown.push_back({.trial = &trial, .result = trial.progress.last.get()});
  }
  // Of a long front, an even sample with both its ends.
  const bool is_sampled = leaders_shown > 1 && now.state.objective().has_several();
  for (std::size_t i = 0; i < leaders_shown; ++i)
    shown.push_back(leaders[is_sampled ? i * (leaders.size() - 1) / (leaders_shown - 1) : i]);
  const auto parameters = parameters_for(now.state, shown);

  std::vector<Line> rows;
  const auto add_heading = [&](std::string first) {
    rows.emplace_back();
    Line& heading = rows.emplace_back(Line{{.text = std::move(first)}, {.text = "iter"}});
    for (const std::string& metric : now.state.objective().metrics())
      heading.push_back({.text = printable(metric, 20)});
    heading.push_back({.text = "curve"});
    for (const std::string& path : parameters)
      heading.push_back({.text = printable(path, screen.columns / 8)});
    for (Span& cell : heading) cell.ink = Ink::bold;
  };
  for (std::size_t i = 0; i < shown.size(); ++i) {
    if (i == running_shown) add_heading("leading");
    if (i == 0 && running_shown > 0) {
      add_heading(running_shown < running_count
                      ? fmt::format("{} of {} running", running_shown, running_count)
                      : "running");
    }
    rows.push_back(row_for(shown[i], i >= running_shown, parameters, now, screen));
  }
  align(rows, screen.columns);
  return rows;
}

}  // namespace

std::vector<Line> dashboard(const RunView& now, const Screen& screen) {
  const std::vector<Moment> leading = now.standings.leading(now.state);
  std::vector<Line> frame{title(now, screen), activity(now), best_so_far(leading, now.state)};
  // The three header lines, two table headings with a gap above each, and the cursor's line.
  constexpr std::size_t fixed_rows = 8;
  if (screen.rows > fixed_rows) {
    std::ranges::move(trial_tables(leading, now, screen, screen.rows - fixed_rows),
                      std::back_inserter(frame));
  }
  return frame;
}

}  // namespace tune
