#pragma once

#include <optional>

#include "tune/execution/script/result_scanner.hpp"

namespace tune {

/// Finds the last redraw of each tqdm bar that shows the metric. tqdm ends a bar with a line feed,
/// clears it, or moves the cursor, and does the same to print something in between. So only the
/// start of the next bar shows that one has ended.
class ProgressBars {
 public:
  /// Takes a redraw. Both return the last redraw of a bar that has ended, if one has.
  std::optional<ScannedLine> take(ScannedLine line);
  std::optional<ScannedLine> finish();

  /// A redraw of a bar by another name that shows the metric too, if there has been one.
  [[nodiscard]] const std::optional<ScannedLine>& rival() const { return rival_; }

 private:
  std::optional<ScannedLine> latest_;
  std::optional<ScannedLine> rival_;
  // The metric at the end of the bar before.
  Json previous_;
};

}  // namespace tune
