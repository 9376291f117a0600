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
  return first_.take(output);
}

void JoinedReader::finish(bool has_succeeded) {
  first_.finish(has_succeeded);
  for (Further& each : further_) each.reader().finish(has_succeeded);
}

std::optional<ScannedLine> JoinedReader::next() {
  for (Further& each : further_) each.read_on();
  const auto is_ready = [&](const Further& each) { return each.is_ready_for(results_.front()); };
  while (results_.empty() || (results_.size() == 1 && !std::ranges::all_of(further_, is_ready))) {
    auto line = first_.next();
    if (!line && (results_.empty() || !first_.is_finished())) return std::nullopt;
    if (!line) break;
    results_.push_back(std::move(*line));
  }
  ScannedLine result = std::move(results_.front());
  results_.pop_front();
  if (auto line = results_.empty() && !further_.empty() ? first_.next() : std::nullopt)
    results_.push_back(std::move(*line));
  for (Further& each : further_) {
    each.add_to(result, results_.empty() ? std::numeric_limits<std::int64_t>::max()
                                         : results_.front().number);
  }
  return result;
}

void JoinedReader::Further::read_on() {
  while (auto line = reader_.next()) unused_.push_back(std::move(*line));
  if (is_repeated_) check_constant();
}

void JoinedReader::Further::check_constant() const {
  for (const ScannedLine& line : unused_) {
    if (line.readings.front().number.value != constant_.value().readings.front().number.value) {
      throw AmbiguousOutput(fmt::format(
          "the script prints \"{}\" before its first result, and then only now and then, so it is "
          "not known which results those values are of:\n  {}\n  {}\nMake it print them on one "
          "line, and begin anew with another --dir.",
          printable(script_.metric), printable(constant_.value().text, 300),
          printable(line.text, 300)));
    }
  }
}

bool JoinedReader::Further::is_ready_for(const ScannedLine& result) const {
  return comes_first_ || !unused_.empty() || find_path(result.metrics, script_.metric) != nullptr;
}

// The units are joined too, so that the controller notices a change in any of them.
void JoinedReader::Further::add_to(ScannedLine& result, std::int64_t next) {
  std::optional<std::string>& unit = result.readings.front().number.unit;
  const auto line = line_for(result, next);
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
                                                           std::int64_t next) {
  const bool is_first_result = results_++ == 0;
  std::optional<ScannedLine> line;
  for (; !unused_.empty() && unused_.front().number <= result.number; unused_.pop_front())
    line = std::move(unused_.front());
  if (find_path(result.metrics, script_.metric) != nullptr)
    return line && line->number == result.number ? line : std::nullopt;
  if (is_first_result && line) {
    comes_first_ = true;
    constant_ = line;
  } else if (comes_first_ && !line) {
    is_repeated_ = constant_.has_value();
    if (is_repeated_) check_constant();
    return constant_;
  } else if (comes_first_) {
    if (!is_repeated_) constant_.reset();
  } else {
    if (unused_.empty() || unused_.front().number >= next) return std::nullopt;
    line = std::move(unused_.front());
    unused_.pop_front();
  }
  return line;
}

}  // namespace tune
