#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tune/core/facts.hpp"
#include "tune/execution/script/result_reader.hpp"

namespace tune {

/// Counts the iterations of a script that saves at {until}, and holds it to that contract. A
/// stretch is one run of the script. The state's age is its iterations over all its trials, which
/// for a PBT clone need not be the trial's own count. Errors are thrown as Error.
class Stretches {
 public:
  /// `saved` is the `notes` of the checkpoint to start from, or null.
  Stretches(std::optional<std::string> counter, const Json& saved);

  /// Begins a stretch of so many iterations, and returns its {until}.
  std::int64_t begin(std::int64_t iterations);
  /// Both return the results to report now. An iteration without the metric gets one that holds
  /// only the counter. The result at {until} is kept back, for its checkpoint.
  std::vector<ScannedLine> take(ScannedLine result, const ResultReader& reader);
  /// With `is_metric_optional`, a run that has printed no result is taken to have got to {until}.
  std::vector<ScannedLine> on_exit(const ResultReader& reader, bool is_metric_optional);
  /// The result at {until}, if the script has got there.
  std::optional<ScannedLine> take_last();
  /// For a script that has exited before {until}.
  void check_early_end();

  [[nodiscard]] Json notes() const;
  [[nodiscard]] const std::optional<WarningRaised>& warning() const { return warning_; }

 private:
  std::int64_t age_at(const ScannedLine& result, const ResultReader& reader);
  void find_first_count(std::int64_t count, const ResultReader& reader);
  [[nodiscard]] std::int64_t count_at(std::int64_t age) const {
    return age - (counts_from_zero_ ? 1 : 0);
  }
  [[nodiscard]] ScannedLine without_metric(std::int64_t age) const;
  std::vector<ScannedLine> pass_to(std::int64_t age);

  std::optional<std::string> counter_;
  std::optional<WarningRaised> warning_;

  // These four are its notes.
  std::int64_t age_ = 0;
  bool counts_from_zero_ = false;
  // Whether it has printed several results in one stretch.
  bool has_run_longer_ = false;
  // The most iterations that there have been from one result with the metric to the next.
  std::int64_t gap_ = 1;

  // The stretch in hand.
  std::int64_t from_ = 0;
  std::int64_t until_ = 0;
  std::int64_t results_ = 0;
  std::optional<ScannedLine> last_;
};

}  // namespace tune
