#include "tune/execution/script/result_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tune/core/text.hpp"

namespace tune {
namespace {

constexpr const char* use_pattern =
    R"(Give a "pattern" beside "script" that matches only the right values)";

}  // namespace

ResultReader::ResultReader(const ScriptSpec& script, const std::vector<std::string>& command,
                           const Json& config)
    : script_(&script),
      scanner_(script.metric, script.pattern, script.counter),
      look_alikes_(script.metric, command, config) {}

bool ResultReader::take(const OutputLine& output) {
  Stream& stream = streams_.at(output.stream);
  if (const std::size_t end = end_of_bar(output.text); end < output.text.size()) {
    if (ScannedLine bar = scanner_.scan(output.text.substr(0, end)); bar.bar) {
      bar.number = ++lines_;
      take_bar(std::move(bar));
      return take({.text = output.text.substr(end),
                   .stream = output.stream,
                   .is_redraw = output.is_redraw});
    }
  }
  ScannedLine line = scanner_.scan(output.text);
  line.number = ++lines_;
  if (stream.quoted.covers(line)) return false;
  const bool has_metric = line.has_metric();
  if (line.bar) {
    take_bar(std::move(line));
    return has_metric;
  }
  if (!script_->pattern) stream.headings.apply_to(line);
  if (stream.redraw) {
    const bool is_next_count = line.count && line.count != stream.redraw->count;
    if (is_next_count || (!has_metric && !output.is_redraw)) {
      take_line(output.stream, *std::exchange(stream.redraw, {}));
    } else if (has_metric) {
      stream.redraw.reset();
    }
  }
  if (has_metric && output.is_redraw) {
    stream.redraw = std::move(line);
  } else {
    take_line(output.stream, std::move(line));
  }
  return has_metric;
}

void ResultReader::finish(bool has_succeeded) {
  is_finished_ = true;
  for (std::size_t at = 0; at < streams_.size(); ++at) {
    Stream& stream = streams_.at(at);
    if (stream.redraw && has_succeeded) take_line(at, *std::exchange(stream.redraw, {}));
    const auto& last = stream.counted.current();
    if (has_succeeded && last && !last->has_metric() && counted_stream_ == at &&
        latest_before_count_) {
      refuse("before the count that it may belong to", {*latest_before_count_, last->text},
             R"(Print the counter first, or leave out "iteration")");
    }
    add_counted(at, stream.counted.finish());
  }
  if (!has_succeeded) return;
  for (ScannedLine& result : look_alikes_.finish()) add_result(std::move(result));
  if (auto last = bars_.finish(); last && !has_plain_lines_) ready_.push_back(std::move(*last));
}

std::optional<ScannedLine> ResultReader::next() {
  for (ScannedLine& line : std::exchange(before_count_, {})) {
    if (has_counted_bar_ && !counted_stream_) take_uncounted(std::move(line));
  }
  if (ready_.empty()) return std::nullopt;
  check_result(ready_.front());
  latest_ = std::move(ready_.front());
  ready_.pop_front();
  return latest_;
}

void ResultReader::take_bar(ScannedLine line) {
  has_counted_bar_ |= line.count.has_value();
  if (has_plain_lines_) return;
  if (line.has_metric()) look_alikes_.note_value(line.readings.front().number);
  if (auto last = bars_.take(std::move(line))) ready_.push_back(std::move(*last));
}

void ResultReader::take_line(std::size_t stream, ScannedLine line) {
  if (script_->counter) {
    take_counted(stream, std::move(line));
  } else if (line.has_metric()) {
    take_uncounted(std::move(line));
  }
}

// The two streams are kept apart, since the order between them is not known.
void ResultReader::take_counted(std::size_t stream, ScannedLine line) {
  CountedLines& counted = streams_.at(stream).counted;
  const bool is_settings = !counted_stream_ && line.text.find("Namespace(") != std::string::npos;
  const bool is_best = line.has_metric() && line.readings.front().label.is_best;
  // The best so far is no score for an epoch that had no evaluation. A script that saves may have
  // printed its real scores in an earlier run.
  const bool is_old_best =
      is_best && !line.count && (has_counted_score_ || script_->saves_at_until());
  if (is_settings || is_old_best || counted.is_recap(line)) return;
  has_counted_score_ |= line.has_metric() && !is_best;
  if (line.count) last_count_ = line.count;
  has_counted_zero_ |= line.count == 0 && line.metrics.size() > 1 && !tells_of_resuming(line.text);
  add_counted(stream, counted.take(line));
  if (!line.has_metric()) return;
  if (counted.current()) {
    check_labels(line);
    if (!counted_stream_) counted_stream_ = stream;
  } else if (!announces_settings(line.text, script_->metric)) {
    latest_before_count_ = line.text;
    line.is_spaced = false;
    before_count_.push_back(std::move(line));
  }
}

void ResultReader::take_uncounted(ScannedLine line) {
  const Label& label = line.readings.front().label;
  // A script that saves may be recalling a result of an earlier run.
  if (script_->saves_at_until() && label.is_best && !tells_progress(line.text)) return;
  if (line.is_spaced) {
    if (label.split == "val" && !label.is_recap()) unread_validation_ = line.text;
    if (latest_) check_unread(*latest_);
  } else if (script_->pattern) {
    add_result(std::move(line));
  } else {
    for (ScannedLine& result : look_alikes_.take(std::move(line))) add_result(std::move(result));
  }
}

void ResultReader::add_counted(std::size_t stream, std::optional<ScannedLine> merged) {
  if (merged && counted_stream_ == stream) add_result(std::move(*merged));
}

void ResultReader::add_result(ScannedLine line) {
  check_labels(line);
  if (!std::exchange(has_plain_lines_, true)) ready_.clear();
  ready_.push_back(std::move(line));
}

void ResultReader::check_result(const ScannedLine& result) {
  if (result.bar) {
    if (const auto& rival = bars_.rival())
      refuse("in two progress bars", {result.text, rival->text}, use_pattern);
    check_labels(result);
  }
  check_unread(result);
  if (latest_ && latest_->bar && !result.bar)
    refuse("in a progress bar and on lines of its own", {latest_->text, result.text}, use_pattern);
  if (latest_ && result.count && result.count <= latest_->count) {
    refuse(fmt::format("for a count of \"{}\" that has gone back",
                       printable(script_->counter.value())),
           {latest_->text, result.text}, R"(Name a counter that only rises in "iteration")");
  }
  const Reading& reading = result.readings.front();
  if (reading.number.has_more_parts)
    refuse("as a number in several parts", {result.text}, "Make it print one number in one unit");
  if (reading.has_average) refuse("for a batch and as an average", {result.text}, use_pattern);
}

void ResultReader::check_unread(const ScannedLine& result) const {
  if (unread_validation_ && result.readings.front().label.split != "val")
    refuse("for two different things", {result.text, *unread_validation_}, use_pattern);
}

void ResultReader::check_labels(const ScannedLine& line) {
  const std::string metric = printable(script_->metric);
  const auto cure_for = [&](const Label& one, const Label& other) {
    // The one to choose is seldom the training value.
    const Label& likely =
        one.split == "train" || (one.qualifier.empty() && other.split != "train") ? other : one;
    const Label& rest = &likely == &one ? other : one;
    if (likely.qualifier.empty() || likely.qualifier == rest.qualifier)
      return std::string(use_pattern);
    return fmt::format(R"(Name the one to rank by, as in "metric": "{} {}")",
                       printable(likely.qualifier), metric);
  };
  for (const Reading& reading : line.readings) {
    const Reading& first = line.readings.front();
    if (reading.number.value != first.number.value)
      refuse("twice on a line", {line.text}, cure_for(first.label, reading.label));
  }
  const Label& label = line.readings.front().label;
  bool is_new = true;
  for (const auto& [earlier, text] : labels_) {
    if (label.differs_from(earlier))
      refuse("for two different things", {text, line.text}, cure_for(earlier, label));
    is_new &= label.qualifier != earlier.qualifier;
  }
  constexpr std::size_t most_labels = 10;
  if (is_new && labels_.size() < most_labels) labels_.emplace_back(label, line.text);
}

void ResultReader::refuse(const std::string& cause, const std::vector<std::string>& lines,
                          const std::string& cure) const {
  std::string text =
      fmt::format("the script prints \"{}\" {}:\n", printable(script_->metric), cause);
  for (const std::string& line : lines) text += fmt::format("  {}\n", printable(line, 300));
  throw AmbiguousOutput(text + cure + ", and begin anew with another --dir.");
}

}  // namespace tune
