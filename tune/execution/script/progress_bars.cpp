#include "tune/execution/script/progress_bars.hpp"

#include <utility>

namespace tune {

std::optional<ScannedLine> ProgressBars::take(ScannedLine line) {
  const Bar bar = line.bar.value();
  std::optional<ScannedLine> ended;
  const bool is_same_name = !latest_ || latest_->bar.value().name == bar.name;
  if (latest_ && is_same_name) {
    const bool is_new =
        bar.progress < latest_->bar.value().progress || (bar.progress == 0 && !line.has_metric());
    if (is_new || (line.count && latest_->count && line.count != latest_->count)) ended = finish();
  }
  // A bar that is used again begins with the values that it ended with.
  if (line.has_metric() && (bar.progress > 0 || line.readings.front().number.value != previous_))
    (is_same_name ? latest_ : rival_) = std::move(line);
  return ended;
}

std::optional<ScannedLine> ProgressBars::finish() {
  if (latest_) previous_ = latest_->readings.front().number.value;
  return std::exchange(latest_, {});
}

}  // namespace tune
