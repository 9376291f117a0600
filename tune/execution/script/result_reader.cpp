#include "tune/execution/script/result_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tune/core/text.hpp"

namespace tune {
namespace {

constexpr const char* use_pattern =
    R"(Give a "pattern" beside "script" that matches only the right lines)";

}  // namespace

ResultReader::ResultReader(const ScriptSpec& script, const std::vector<std::string>& command,
                           const Json& config)
    : script_(&script),
      scanner_(script.metric, script.pattern, script.counter),
      look_alikes_(script.metric, command, config) {}

bool ResultReader::take(const OutputLine& output) {
  Stream& stream = streams_.at(output.stream);
  ScannedLine line = scanner_.scan(output.text);
  if (stream.quoted.covers(line)) return false;
  const bool has_metric = line.has_metric();
  if (line.bar) {
    take_bar(std::move(line));
    return has_metric;
  }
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
  for (std::size_t at = 0; at < streams_.size(); ++at) {
    Stream& stream = streams_.at(at);
    if (stream.redraw && has_succeeded) take_line(at, *std::exchange(stream.redraw, {}));
    const bool is_last_count_empty =
        stream.group && !stream.group->has_metric() && counted_stream_ == at;
    if (has_succeeded && is_last_count_empty && uncounted_) {
      refuse("before the count that it may belong to", {*uncounted_, stream.group->text},
             R"(Print the counter first, or leave out "iteration")");
    }
    end_group(at);
  }
  if (!has_succeeded) return;
  for (ScannedLine& result : look_alikes_.finish()) add_result(std::move(result));
  end_bar();
}

std::optional<ScannedLine> ResultReader::next() {
  if (ready_.empty()) return std::nullopt;
  ScannedLine result = std::move(ready_.front());
  ready_.pop_front();
  if (result.bar) {
    if (other_bar_) refuse("in two progress bars", {result.text, other_bar_->text}, use_pattern);
    check_labels(result);
  }
  if (latest_ && latest_->bar && !result.bar)
    refuse("in a progress bar and on lines of its own", {latest_->text, result.text}, use_pattern);
  if (latest_ && result.count && result.count <= latest_->count) {
    refuse(fmt::format("for a count of \"{}\" that has gone back",
                       printable(script_->counter.value())),
           {latest_->text, result.text}, R"(Name a counter that only rises in "iteration")");
  }
  if (result.readings.front().number.has_more_parts)
    refuse("as a number in several parts", {result.text}, "Make it print one number in one unit");
  latest_ = result;
  return result;
}

// tqdm ends a bar with a line feed, clears it, or moves the cursor, and does the same to print
// something in between. So only the start of the next bar shows which redraw was the last.
void ResultReader::take_bar(ScannedLine line) {
  if (has_plain_lines_) return;
  const Bar bar = line.bar.value();
  const bool is_same_name = !bar_ || bar_->bar.value().name == bar.name;
  if (bar_ && is_same_name &&
      (bar.progress < bar_->bar.value().progress || (line.count && line.count != bar_->count)))
    end_bar();
  // A bar that is used again begins with the values that it ended with.
  if (!line.has_metric() || bar.progress == 0 || (script_->counter && !line.count)) return;
  (is_same_name ? bar_ : other_bar_) = std::move(line);
}

void ResultReader::end_bar() {
  if (bar_) ready_.push_back(*std::exchange(bar_, {}));
}

void ResultReader::take_line(std::size_t stream, ScannedLine line) {
  if (script_->counter) {
    take_counted(stream, std::move(line));
  } else if (line.has_metric() && script_->pattern) {
    add_result(std::move(line));
  } else if (line.has_metric()) {
    for (ScannedLine& result : look_alikes_.take(std::move(line))) add_result(std::move(result));
  }
}

// A line without the counter belongs to the count before it, as under Keras's "Epoch 1/10". The
// two streams are kept apart, since the order between them is not known.
void ResultReader::take_counted(std::size_t stream, ScannedLine line) {
  std::optional<ScannedLine>& group = streams_.at(stream).group;
  const bool is_recap = line.has_metric() && line.readings.front().label.is_recap();
  const bool is_settings = !counted_stream_ && line.text.find("Namespace(") != std::string::npos;
  if (is_settings || (is_recap && group && counted_stream_ && line.count <= group->count &&
                      (group->has_metric() || line.count < group->count)))
    return;
  if (line.count && (!group || line.count != group->count)) {
    end_group(stream);
    group = ScannedLine{.text = line.text, .count = line.count};
  }
  if (!group) {
    if (line.has_metric() && !announces_settings(line.text)) uncounted_ = line.text;
    return;
  }
  if (line.has_metric()) {
    check_labels(line);
    if (!counted_stream_) counted_stream_ = stream;
    group->text = line.text;
    group->readings = line.readings;
  }
  if (line.count || line.has_metric()) group->metrics.update(line.metrics);
}

void ResultReader::end_group(std::size_t stream) {
  auto group = std::exchange(streams_.at(stream).group, {});
  if (group && group->has_metric() && counted_stream_ == stream) add_result(std::move(*group));
}

void ResultReader::add_result(ScannedLine line) {
  check_labels(line);
  if (!std::exchange(has_plain_lines_, true)) {
    ready_.clear();
    bar_.reset();
  }
  ready_.push_back(std::move(line));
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
