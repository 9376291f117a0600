#include "tune/execution/script/look_alikes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tune/core/text.hpp"
#include "tune/execution/script/regex.hpp"

namespace tune {
namespace {

const SpeltNumber& number_of(const ScannedLine& line) { return line.readings.front().number; }
const Label& label_of(const ScannedLine& line) { return line.readings.front().label; }
double value_of(const SpeltNumber& number) { return as_number(number.value).value_or(NAN); }

// 0.31 may be a rounded 0.3123, but is never 0.30.
bool may_be_equal(const SpeltNumber& one, const SpeltNumber& other) {
  return one.value == other.value ||
         std::abs(value_of(one) - value_of(other)) <= std::max(one.rounding, other.rounding);
}

bool is_namespace(const ScannedLine& line) {
  return line.text.find("Namespace(") != std::string::npos;
}

}  // namespace

LookAlikes::LookAlikes(std::string metric, const std::vector<std::string>& command,
                       const Json& config)
    : metric_(std::move(metric)) {
  for (const auto& [path, value] : leaves(config)) {
    if (value->is_number()) settings_[folded(path.substr(path.rfind('/') + 1))] = *value;
  }
  for (std::size_t at = 0; at < command.size(); ++at) {
    const std::string& word = command[at];
    const std::size_t equals = word.find('=');
    const bool is_option =
        equals == std::string::npos && word.starts_with('-') && at + 1 < command.size();
    if ((equals == std::string::npos && !is_option) ||
        word.find_first_of(" \n") != std::string::npos)
      continue;
    if (const auto number = leading_number(is_option ? command[at + 1] : word.substr(equals + 1)))
      settings_[folded(word.substr(0, equals))] = number->value;
  }
}

std::vector<ScannedLine> LookAlikes::take(ScannedLine line) {
  if (is_namespace(line) && landmarks_.empty()) return {};
  if (is_needless_recap(line)) return {};
  // Settings are often logged twice. A third time, it is a metric that does not move.
  if (held_.size() == 1 && landmarks_.empty() && is_echo(line) && is_echo(held_.front()) &&
      number_of(line).value == number_of(held_.front()).value) {
    held_.push_back(std::move(line));
    return {};
  }
  std::vector<ScannedLine> results = std::exchange(held_, {});
  std::erase_if(results, [&](const ScannedLine& held) { return is_exposed_by(held, line); });
  const bool may_be_echo =
      landmarks_.empty() && results.empty() &&
      (is_echo(line) || (!settings_in(line).empty() && !tells_progress(line.text)));
  (label_of(line).is_recap() || may_be_echo ? held_ : results).push_back(std::move(line));
  for (const ScannedLine& result : results) note_result(result);
  return results;
}

std::vector<ScannedLine> LookAlikes::finish() { return std::exchange(held_, {}); }

bool LookAlikes::is_echo(const ScannedLine& line) const {
  // As in a dump of YAML.
  const bool is_under_key =
      !line.heading.empty() && !tells_progress(line.heading) && label_of(line).split.empty();
  return is_under_key || announces_settings(line.text, metric_) ||
         std::ranges::count(settings_in(line), metric_) > 0;
}

std::vector<std::string> LookAlikes::settings_in(const ScannedLine& line) const {
  std::vector<std::string> names;
  for (const auto& [name, value] : leaves(line.metrics)) {
    const auto setting = settings_.find(folded(name));
    if (setting != settings_.end() && *setting == *value) names.push_back(name);
  }
  return names;
}

bool LookAlikes::is_needless_recap(const ScannedLine& line) const {
  const Label& label = label_of(line);
  if (label.is_best && has_plain_result_ && !tells_progress(line.text)) return true;
  // As in "Done training, loss=0.4".
  if (has_plain_result_ && label.differs_from(latest_label_) &&
      landmarks_.back().value == number_of(line).value)
    return true;
  return label.is_recap() && std::ranges::any_of(landmarks_, [&](const SpeltNumber& earlier) {
           return may_be_equal(earlier, number_of(line));
         });
}

bool LookAlikes::is_exposed_by(const ScannedLine& held, const ScannedLine& next) const {
  if (label_of(held).is_recap()) {
    return !label_of(next).is_recap() && (may_be_equal(number_of(held), number_of(next)) ||
                                          (label_of(held).is_best && !tells_progress(held.text)));
  }
  if (is_echo(held)) return !is_echo(next);
  return std::ranges::any_of(settings_in(held), [&](const std::string& name) {
    return find_path(next.metrics, name) == nullptr;
  });
}

void LookAlikes::note_result(const ScannedLine& line) {
  has_plain_result_ |= !label_of(line).is_recap();
  latest_label_ = label_of(line);
  note_value(number_of(line));
}

void LookAlikes::note_value(const SpeltNumber& number) {
  if (landmarks_.empty()) landmarks_.assign(3, number);
  if (value_of(number) < value_of(landmarks_[0])) landmarks_[0] = number;
  if (value_of(number) > value_of(landmarks_[1])) landmarks_[1] = number;
  landmarks_[2] = number;
}

void Headings::apply_to(ScannedLine& line) {
  static const Regex heading(R"(^[^\d=]*(?::|: *\{) *$)");
  const std::size_t indent = line.text.find_first_not_of(" \t");
  if (indent == std::string::npos) return;
  // One that announces a recap, as "Best iteration is:" does, needs no indentation after it.
  const bool is_recap =
      std::exchange(is_next_, false) && label_at(heading_, heading_.size(), "").is_best;
  if (indent <= indent_ && !is_recap) heading_.clear();
  if (line.text.size() < 100 && heading.is_in(line.text)) {
    heading_ = line.text.substr(0, line.text.rfind(':'));
    indent_ = indent;
    is_next_ = true;
  } else if (!heading_.empty() && line.has_metric()) {
    line.heading = heading_;
    const Label above = label_at(heading_, heading_.size(), "");
    for (Reading& reading : line.readings) {
      if (reading.label.split.empty() && !reading.label.is_named_by_metric)
        reading.label.split = above.split;
      reading.label.is_final |= above.is_recap();
    }
    if (!line.readings.front().label.split.empty())
      line.text = fmt::format("{}: {}", heading_, line.text.substr(indent));
  }
}

bool QuotedSource::covers(const ScannedLine& line) {
  static const Regex header(R"(:\d+: \w*Warning: |^ +File ".*", line \d+)");
  // As in "    loss = 0.5 * error", wherever it stands.
  static const Regex formula(R"(^ +[\w.]+ = [-\d.e]+ *[-+*/] *(\(|[A-Za-z_][\w.]*+(?! *[=:])))");
  const std::string start = line.text.substr(0, 1000);
  if (header.is_in(start)) return expects_source_ = true;
  const bool is_indented = start.starts_with("  ");
  // A warning's text may take several lines before its source line comes.
  if (is_indented || line.has_metric()) {
    if (std::exchange(expects_source_, false) && is_indented) return true;
  }
  return line.has_metric() && formula.is_in(start);
}

}  // namespace tune
