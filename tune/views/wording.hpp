#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tune/core/experiment_state.hpp"
#include "tune/core/text.hpp"

// How values read in the views that are meant for people. All of it is safe for a terminal.

namespace tune {

/// A value in a few characters: reals to 4 digits, strings without quotes.
std::string brief(const Json& value);

/// A cell for each of those parameters, with "-" where the config lacks it.
void add_parameters(std::vector<std::string>& row, const Config& config,
                    const std::set<std::string>& paths);

/// "a=1 b/c=0.5" for the leaves of `object`.
std::string brief_pairs(const Json& object);

/// A metric's value in `result`, which may be null.
std::string brief_metric(const Result* result, const std::string& metric);

/// That of each objective and constraint.
std::vector<std::string> brief_metrics(const Result* result, const Objective& objective);

/// As in "accuracy 0.91, latency_ms 3.2".
std::string named_metrics(const Result& result, const Objective& objective);

/// As in "maximise accuracy and minimise latency_ms, with memory_mb at most 500".
std::string describe_goals(const Objective& objective);

/// As in "5 results of 4 trials".
std::string describe_length(const std::vector<Moment>& front);

/// Why a trial has ended, in a word or two; "finishing" while it runs on after a limit; or nothing.
std::string_view ending_of(const TrialState& trial);

/// What a rerun trains again, as in "trial 7, seed 2". Empty for any other trial.
std::string origin_of(const TrialState& trial);

/// "0.3s", "4m05s", "2h10m".
std::string duration(double seconds);

/// "3 terminated, 2 running", leaving out the statuses that no trial has. Unless `is_live`, running
/// trials count as paused.
std::string status_counts(const ExperimentState& state, bool is_live);

/// Those that the journal keeps.
std::vector<std::string> warning_texts(const ExperimentState& state);

/// The paths of the parameters that differ among `configs`; of a single config, all.
std::set<std::string> varying_parameters(const std::vector<const Config*>& configs);

/// The columns that `text` takes on a terminal.
std::size_t width_of(std::string_view text);

/// Rows of cells in aligned columns.
std::string table(const std::vector<std::vector<std::string>>& rows);

/// The metric's name, and the unit that a script prints it in, as in "latency (ms)".
std::string metric_with_unit(const ExperimentState& state);

/// The headings for `brief_metrics`.
std::vector<std::string> metric_headings(const ExperimentState& state);

/// Adds cells to a row of a table.
inline void add_cells(std::vector<std::string>& row, const std::vector<std::string>& cells) {
  for (const std::string& cell : cells) row.push_back(printable(cell, 40));
}

/// As in "30 trials", "270 iterations" or "unlimited trials". Either may be `countless`.
std::string describe_size(std::int64_t trials, std::int64_t iteration_budget);

}  // namespace tune
