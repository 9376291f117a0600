#include "tune/views/terminal/progress_view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tune/core/text.hpp"
#include "tune/views/terminal/dashboard.hpp"
#include "tune/views/terminal/summary.hpp"
#include "tune/views/wording.hpp"

namespace tune {

void ProgressView::begin(const ExperimentState& state, Capacity capacity) {
  capacity_ = std::move(capacity);
  begun_at_ = shown_at_ = state.elapsed_s();
  done_at_begin_ = share_done(state).value_or(0);
  standings_->take_failures();
}

void ProgressView::tick(const ExperimentState& state, double elapsed_s, bool is_live) {
  if (is_quiet_) return;
  print_failures();
  if (!console_.is_live()) {
    print_line(state, elapsed_s);
  } else if (elapsed_s - shown_at_ >= 0.15) {
    shown_at_ = elapsed_s;
    draw(state, elapsed_s, is_live);
  }
}

void ProgressView::end(const ExperimentState& state) {
  if (is_quiet_) return;
  print_failures();
  draw(state, state.elapsed_s(), false);
}

void ProgressView::note(const std::string& line) {
  if (!is_quiet_) console_.print(line);
}

std::optional<double> ProgressView::share_done(const ExperimentState& state) const {
  const auto trials = trials_done(state);
  if (plan_.iteration_budget == countless) return trials;
  const double spent =
      static_cast<double>(state.result_count()) / static_cast<double>(plan_.iteration_budget);
  return std::clamp(spent, trials.value_or(0), 1.0);
}

// Under a scheduler that prunes, a paused trial counts as done, since few are promoted.
std::optional<double> ProgressView::trials_done(const ExperimentState& state) const {
  if (plan_.trials == countless) return std::nullopt;
  using enum TrialStatus;
  const double open = plan_.stops_early ? static_cast<double>(state.count(paused))
                                        : static_cast<double>(standings_->open_iterations(state)) /
                                              plan_.iterations;
  const double done = static_cast<double>(state.count(terminated) + state.count(error)) + open;
  return std::min(done / static_cast<double>(plan_.trials), 1.0);
}

void ProgressView::draw(const ExperimentState& state, double elapsed_s, bool is_live) {
  const auto screen = console_.screen();
  if (!screen) return;
  RunView now{.plan = plan_,
              .capacity = capacity_,
              .state = state,
              .standings = *standings_,
              .elapsed_s = elapsed_s,
              .is_live = is_live,
              .done = share_done(state)};
  double left_s = std::max(plan_.time_budget_s - elapsed_s, 0.0);
  if (now.done > done_at_begin_ && elapsed_s > begun_at_ + 1) {
    left_s =
        std::min(left_s, (elapsed_s - begun_at_) * (1 - *now.done) / (*now.done - done_at_begin_));
  }
  if (is_live && std::isfinite(left_s)) now.left_s = left_s;
  if (std::isfinite(plan_.time_budget_s))
    now.done = std::clamp(elapsed_s / plan_.time_budget_s, now.done.value_or(0), 1.0);
  std::vector<Line> frame = dashboard(now, *screen);
  if (!is_live) frame.emplace_back();
  console_.draw(frame, *screen);
}

void ProgressView::print_line(const ExperimentState& state, double elapsed_s) {
  if (elapsed_s - shown_at_ < std::clamp((elapsed_s - begun_at_) / 5, 2.0, 60.0)) return;
  std::string line =
      fmt::format("{}; {}", status_counts(state, true), counted(standings_->results(), "result"));
  if (const auto leading = standings_->leading(state); !leading.empty())
    line += "; " + describe_lead(leading, state);
  if (std::exchange(last_line_, line) == line) return;
  shown_at_ = elapsed_s;
  note(fmt::format("[{:>6}] {}", duration(elapsed_s), line));
}

void ProgressView::print_failures() {
  for (const auto& [elapsed_s, line] : standings_->take_failures()) {
    if (++failures_printed_ > Standings::most_failures) return;
    note(fmt::format("[{:>6}] {}", duration(elapsed_s), line));
  }
}

}  // namespace tune
