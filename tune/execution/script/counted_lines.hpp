#pragma once

#include <cstdint>
#include <optional>

#include "tune/execution/script/result_scanner.hpp"

namespace tune {

/// Merges the lines of one stream that have the same count. A line without the counter belongs to
/// the count before it, as under Keras's "Epoch 1/10".
class CountedLines {
 public:
  /// Whether the line only recalls a result, and is to be passed over.
  [[nodiscard]] bool is_recap(const ScannedLine& line) const;
  /// Both return the lines of a count that is over as one, if they hold the metric.
  std::optional<ScannedLine> take(const ScannedLine& line);
  std::optional<ScannedLine> finish();

  /// The lines of the latest count, if there has been any.
  [[nodiscard]] const std::optional<ScannedLine>& current() const { return current_; }

 private:
  std::optional<ScannedLine> end_count();

  std::optional<ScannedLine> current_;
  // The lines with the metric in this count; and in each earlier one, or -1 if those differ.
  std::int64_t lines_ = 0;
  std::optional<std::int64_t> usual_lines_;
  // This count as it was before a line beyond the usual ones came.
  std::optional<ScannedLine> as_usual_;
};

}  // namespace tune
