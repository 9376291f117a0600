#include "tune/views/progress_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "tune/core/text.hpp"
#include "tune/views/wording.hpp"

namespace tune {
namespace {

// A terminal that has gone must not end the run, so errors are ignored.
void print_line(const std::string& line) { std::fputs((line + '\n').c_str(), stderr); }

std::string count_of(std::int64_t trials) {
  return trials == countless ? "unlimited trials" : counted(static_cast<double>(trials), "trial");
}

}  // namespace

void ProgressLines::begin(const ExperimentState& state, const std::filesystem::path& dir,
                          std::int64_t slots, const std::vector<std::string>& changes) {
  has_begun_ = true;
  begun_at_ = printed_at_ = state.elapsed_s();
  note(fmt::format(
      "{} {}: {}, {} at a time, in {}", state.trials().empty() ? "Running" : "Resuming",
      printable(experiment_->name),
      count_of(std::max<std::int64_t>(experiment_->max_trials, std::ssize(state.trials()))),
      std::min(slots, experiment_->max_trials), printable(dir.string(), 1000)));
  for (const std::string& change : changes) note("  " + change);
  if (!state.trials().empty()) note("  so far: " + status_counts(state, false));
}

void ProgressLines::tick(const ExperimentState& state, double elapsed_s) {
  const double interval_s = std::clamp((elapsed_s - begun_at_) / 5, 2.0, 60.0);
  if (is_quiet_ || elapsed_s - printed_at_ < interval_s) return;
  std::string line = fmt::format("{}; {}", status_counts(state, true),
                                 counted(static_cast<double>(results_), "result"));
  if (best_) {
    line += fmt::format("; best {} {} (trial {})", printable(state.objective().metric),
                        brief_metric(best_.get(), state.objective()), best_trial_);
  }
  if (std::exchange(last_line_, line) == line) return;
  printed_at_ = elapsed_s;
  note(fmt::format("[{:>6}] {}", duration(elapsed_s), line));
}

void ProgressLines::note(const std::string& line) const {
  if (!is_quiet_) print_line(line);
}

void ProgressLines::warn(const std::string& warning) { print_line("tune: " + warning); }

void ProgressLines::on_result_reported(const ResultReported& fact, const ExperimentState& state) {
  ++results_;
  if (!state.objective().beats(fact.result, best_.get())) return;
  best_trial_ = fact.trial;
  best_ = state.trial(fact.trial).progress.last;
}

void ProgressLines::on_attempt_failed(const AttemptFailed& fact, const ExperimentState& state) {
  constexpr std::int64_t most_lines = 10;
  if (!has_begun_ || ++failures_ > most_lines) return;
  constexpr std::array sequels{", and will be retried",
                               ", and will be retried with more of its GPU", ""};
  note(fmt::format("[{:>6}] trial {} failed{}: {}", duration(state.elapsed_s()), fact.trial,
                   sequels.at(static_cast<std::size_t>(fact.sequel)), headline(fact.error)));
}

}  // namespace tune
