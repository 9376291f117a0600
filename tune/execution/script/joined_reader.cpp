#include "tune/execution/script/joined_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "tune/core/text.hpp"

namespace tune {

// A pattern says itself which values a line holds.
JoinedReader::JoinedReader(const ScriptSpec& script, const std::vector<std::string>& command,
                           const Json& config)
    : first_(script, command, config) {
  if (script.pattern) return;
  for (const std::string& metric : script.further_metrics) {
    if (metric != script.counter)
      further_.emplace_back(ScriptSpec{.metric = metric}, command, config);
  }
}

bool JoinedReader::take(const OutputLine& output) {
  for (Further& each : further_) each.reader().take(output);
  const auto count = first_.last_count();
  const bool has_metric = first_.take(output);
  if (!further_.empty() && first_.last_count() != count)
    count_starts_.push_back(first_.line_number());
  return has_metric;
}

void JoinedReader::finish(bool has_succeeded) {
  has_succeeded_ = has_succeeded;
  first_.finish(has_succeeded);
  for (Further& each : further_) each.reader().finish(has_succeeded);
}

std::optional<ScannedLine> JoinedReader::next() {
  if (further_.empty()) return first_.next();
  for (Further& each : further_) each.read_on();
  while (results_.size() < 2) {
    auto line = first_.next();
    if (!line) break;
    results_.push_back(std::move(*line));
  }
  if (results_.empty()) {
    if (has_succeeded_) std::ranges::for_each(further_, &Further::check_end);
    return std::nullopt;
  }
  const auto is_ready = [&](const Further& each) { return each.is_ready_for(results_.front()); };
  if (results_.size() == 1 && !first_.is_finished() && !std::ranges::all_of(further_, is_ready))
    return std::nullopt;
  ScannedLine result = std::move(results_.front());
  results_.pop_front();
  const std::int64_t end = end_of(result);
  for (Further& each : further_) each.add_to(result, end);
  return result;
}

// The line of the next result, or of the next count.
std::int64_t JoinedReader::end_of(const ScannedLine& result) {
  while (!count_starts_.empty() && count_starts_.front() <= result.number)
    count_starts_.pop_front();
  std::int64_t end = std::numeric_limits<std::int64_t>::max();
  if (!results_.empty()) end = results_.front().number;
  return count_starts_.empty() ? end : std::min(end, count_starts_.front());
}

void JoinedReader::Further::read_on() {
  while (auto line = reader_.next()) unused_.push_back(std::move(*line));
}

bool JoinedReader::Further::is_ready_for(const ScannedLine& result) const {
  return comes_first_ || !unused_.empty() || find_path(result.metrics, script_.metric) != nullptr;
}

// The units are joined too, so that the controller notices a change in any of them.
void JoinedReader::Further::add_to(ScannedLine& result, std::int64_t end) {
  std::optional<std::string>& unit = result.readings.front().number.unit;
  const auto line = line_for(result, end);
  lacking_ = line ? std::nullopt : std::optional(result.text);
  if (!line) {
    unit.reset();
    return;
  }
  const SpeltNumber& number = line->readings.front().number;
  Json* nested = find_path(result.metrics, script_.metric);
  (nested != nullptr ? *nested : result.metrics[script_.metric]) = number.value;
  unit = unit && number.unit ? std::optional(*unit + ',' + *number.unit) : std::nullopt;
  if (line->number != result.number) result.text += " | " + line->text;
}

std::optional<ScannedLine> JoinedReader::Further::line_for(const ScannedLine& result,
                                                           std::int64_t end) {
  std::optional<ScannedLine> line;
  for (; !unused_.empty() && unused_.front().number <= result.number; unused_.pop_front())
    line = std::move(unused_.front());
  ++results_;
  if (find_path(result.metrics, script_.metric) != nullptr)
    return line && line->number == result.number ? line : std::nullopt;
  comes_first_ |= results_ == 1 && line;
  if (!comes_first_) {
    if (line) expect_repeat(*line);
    if (unused_.empty() || unused_.front().number >= end) return std::nullopt;
    line = std::move(unused_.front());
    unused_.pop_front();
  } else if (!line) {
    is_constant_ |= lines_used_ == 1;
    return is_constant_ ? used_ : std::nullopt;
  } else if (is_constant_) {
    expect_repeat(*line);
  }
  ++lines_used_;
  return used_ = line;
}

// A value that is left over, or a last result that alone lacks one, shows that the lines pair up
// the other way.
void JoinedReader::Further::check_end() const {
  if (!used_) return;
  for (const ScannedLine& line : unused_) expect_repeat(line);
  if (lacking_ && lines_used_ > 1 && lines_used_ == results_ - 1) refuse(*lacking_);
}

void JoinedReader::Further::expect_repeat(const ScannedLine& line) const {
  if (used_ && line.readings.front().number.value != used_->readings.front().number.value)
    refuse(line.text);
}

void JoinedReader::Further::refuse(const std::string& other) const {
  throw AmbiguousOutput(fmt::format(
      "the script does not print \"{}\" once for each result, so it is not known which values "
      "belong "
      "together:\n  {}\n  {}\nMake it print all the metrics of a result on one line, and begin "
      "anew "
      "with another --dir.",
      printable(script_.metric), printable(used_.value().text, 300), printable(other, 300)));
}

}  // namespace tune
