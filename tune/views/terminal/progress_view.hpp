#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tune/core/text.hpp"
#include "tune/views/terminal/console.hpp"
#include "tune/views/terminal/plan.hpp"
#include "tune/views/terminal/standings.hpp"

namespace tune {

/// Shows a run's progress: as a live dashboard on a terminal, and otherwise as plain lines at
/// growing intervals.
class ProgressView {
 public:
  /// `standings` must hear every fact.
  ProgressView(Plan plan, Standings& standings, const Viewer& viewer, bool is_quiet)
      : plan_(std::move(plan)), standings_(&standings), console_(viewer), is_quiet_(is_quiet) {}

  /// Starts the estimate of the time left. `capacity` is empty for `status --watch`, which does not
  /// know it.
  void begin(const ExperimentState& state, Capacity capacity = {});
  /// Call it several times a second.
  void tick(const ExperimentState& state, double elapsed_s, bool is_live = true);
  /// Leaves the last frame standing.
  void end(const ExperimentState& state);

  void flush() { console_.flush(); }

  void note(const std::string& line);
  /// Printed even by a quiet run.
  void warn(const std::string& warning) { console_.print("tune: " + warning); }
  /// Prints the journal's warnings that this has not yet. It is for a view of another's run.
  void print_warnings(const ExperimentState& state) {
    while (warnings_printed_ < state.warnings().size())
      warn(printable(state.warnings()[warnings_printed_++].text, 2000));
  }

 private:
  [[nodiscard]] std::optional<double> share_done(const ExperimentState& state) const;
  [[nodiscard]] std::optional<double> trials_done(const ExperimentState& state) const;
  void draw(const ExperimentState& state, double elapsed_s, bool is_live);
  void print_line(const ExperimentState& state, double elapsed_s);
  void print_failures();

  Plan plan_;
  Standings* standings_;
  Capacity capacity_;
  Console console_;
  bool is_quiet_;

  double begun_at_ = 0;
  double done_at_begin_ = 0;
  double shown_at_ = 0;
  std::string last_line_;
  std::size_t failures_printed_ = 0;
  std::size_t warnings_printed_ = 0;
};

}  // namespace tune
