#include "tune/execution/script/counted_lines.hpp"

#include <utility>

namespace tune {

bool CountedLines::is_recap(const ScannedLine& line) const {
  if (!current_ || !line.has_metric()) return false;
  const Reading& reading = line.readings.front();
  // As in "Done training, loss=0.4".
  const bool is_repeated = !line.count && current_->has_metric() &&
                           current_->readings.front().number.value == reading.number.value &&
                           reading.label.differs_from(current_->readings.front().label);
  if (!is_repeated && !reading.label.is_recap()) return false;
  if (line.count && line.count != current_->count)
    return usual_lines_ && line.count < current_->count;
  return current_->has_metric();
}

std::optional<ScannedLine> CountedLines::take(const ScannedLine& line) {
  std::optional<ScannedLine> ended;
  if (line.count && (!current_ || line.count != current_->count)) {
    ended = end_count();
    current_ = ScannedLine{.text = line.text, .count = line.count};
  }
  if (!current_) return ended;
  if (line.has_metric()) {
    if (lines_++ == usual_lines_ && !line.count) as_usual_ = current_;
    current_->text = line.text;
    current_->number = line.number;
    current_->readings = line.readings;
  }
  if (line.count || line.has_metric()) current_->metrics.update(line.metrics);
  return ended;
}

// A line after the last epoch that no other epoch had is a closing evaluation, perhaps of the test
// set or of the best weights.
std::optional<ScannedLine> CountedLines::finish() {
  if (as_usual_) current_ = as_usual_;
  return end_count();
}

std::optional<ScannedLine> CountedLines::end_count() {
  as_usual_.reset();
  auto ended = std::exchange(current_, {});
  const std::int64_t lines = std::exchange(lines_, 0);
  if (lines == 0) return std::nullopt;
  usual_lines_ = usual_lines_.value_or(lines) == lines ? lines : -1;
  return ended;
}

}  // namespace tune
