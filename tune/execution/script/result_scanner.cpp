#include "tune/execution/script/result_scanner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <ranges>
#include <utility>
#include <vector>

#include "tune/core/json_text.hpp"
#include "tune/execution/script/regex.hpp"

namespace tune {
namespace {

constexpr auto nowhere = std::string_view::npos;
constexpr std::size_t most_metrics = 1000;
constexpr std::size_t longest_bar = 10'000;

bool is_in_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         std::string_view("_/@.-").find(letter) != nowhere;
}

std::string without_colours(std::string_view line) {
  std::string plain;
  for (std::size_t escape = 0; (escape = line.find("\x1B[")) != nowhere;) {
    plain += line.substr(0, escape);
    const std::size_t last = line.find_first_not_of("0123456789;:?", escape + 2);
    line.remove_prefix(last == nowhere ? line.size() : last + 1);
  }
  return plain += line;
}

// Python prints NaN and Infinity bare, which JSON does not allow.
std::string with_quoted_non_numbers(std::string_view text) {
  std::string quoted;
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (is_in_string && text[at] == '\\') {
      quoted += text.substr(at++, 2);
      continue;
    }
    is_in_string = is_in_string != (text[at] == '"');
    quoted += text[at];
    for (const std::string_view word : {"-Infinity", "Infinity", "NaN"}) {
      if (is_in_string || !text.substr(at).starts_with(word)) continue;
      quoted.pop_back();
      quoted += fmt::format("\"{}\"", word);
      at += word.size() - 1;
    }
  }
  return quoted;
}

// Null if there is none.
Json object_in(std::string_view line) {
  const std::size_t first = line.find('{');
  const std::size_t last = line.rfind('}');
  if (first == nowhere || last == nowhere || last < first) return nullptr;
  try {
    return parse_json(with_quoted_non_numbers(line.substr(first, last - first + 1)),
                      max_json_depth);
  } catch (const JsonError&) {
    return nullptr;
  }
}

// A name may not begin in the middle of another: "val_loss" and "val-loss" are not "loss".
bool ends_with_name(std::string_view text, std::string_view name) {
  if (!text.ends_with(name)) return false;
  text.remove_suffix(name.size());
  return text.empty() || !is_in_name(text.back()) || text.ends_with("..") || text.ends_with(" -");
}

// Blanks the bar's percentage, which "accuracy: 100%|##|" would otherwise give for a metric.
std::optional<Bar> take_bar(std::string& text) {
  static const Regex progress(
      R"((?<![\w.])(\d+)(?:%\|[^|=:]*\| *[\d.]+\w?/|% [\d.]+\w?/[\d.]+\w? \[|[A-Za-z]+ \[\d+:\d\d))");
  static const Regex word("[A-Za-z]+");
  static const Regex total(R"(/[\d.]+\w? \[)");
  const auto match = text.size() <= longest_bar ? progress.search(text) : std::nullopt;
  if (!match) return std::nullopt;
  const std::string digits(match->groups.front());
  const auto at = static_cast<std::size_t>(match->whole.data() - text.data());
  auto name = word.search(std::string_view(text).substr(0, at));
  if (!name) name = total.search(text);
  Bar bar{.name = std::string(name ? name->whole : ""),
          .progress = std::strtod(digits.c_str(), nullptr)};
  text.replace(at, digits.size(), digits.size(), '#');
  return bar;
}

// "0.9 -> 0.5" tells of an improvement, to the second value.
Reading reading_at(std::string_view text, std::size_t name, std::size_t value, SpeltNumber number,
                   const std::string& metric) {
  static const Regex arrow(R"(\A *[-\w.]+ *(?:-+>|=>|\xE2\x86\x92))");
  static const Regex average(R"(\A *[-+\d.e]+ +\( *[-+\d.e]+\))");
  static const Regex batch(R"(\[ *\d+/\d+)");
  Reading reading{.number = std::move(number), .label = label_at(text, name, metric)};
  const std::string_view rest = text.substr(value, 100);
  if (const auto found = arrow.search(rest)) {
    reading.number = leading_number(rest.substr(found->whole.size())).value_or(reading.number);
    reading.label.is_final = true;
  }
  reading.has_average = average.is_in(rest) && batch.is_in(text.substr(0, 100));
  return reading;
}

}  // namespace

std::size_t end_of_bar(std::string_view text) {
  static const Regex times(R"((?:\d[kMG]?|it) \K\[\d+:\d\d[<,:])");
  const auto found = text.size() <= longest_bar ? times.search(text) : std::nullopt;
  if (!found) return nowhere;
  int depth = 0;
  for (auto at = static_cast<std::size_t>(found->whole.data() - text.data()); at < text.size();
       ++at) {
    if (text[at] == '[') ++depth;
    if (text[at] == ']' && --depth == 0) return at + 1;
  }
  return nowhere;
}

class ResultScanner::Pattern {
 public:
  Pattern(const std::string& text, const std::string& metric)
      : expression_(in_perls_spelling(text)),
        names_(Regex(R"((?<!\\)\(\?P?<(\w+)>)").find_all(text, 1)) {
    if (std::ranges::count(names_, metric) > 0) return;
    if (expression_.group_count() <= names_.size()) {
      throw Error(fmt::format(
          "it has no group for the metric. Put its value in (…), or in (?<{}>…).", metric));
    }
    unnamed_ = metric;
  }

  [[nodiscard]] std::map<std::string, SpeltNumber> values_in(const std::string& line) const {
    std::map<std::string, SpeltNumber> values;
    const auto match = expression_.search(line, names_);
    for (std::size_t at = 0; match && at < (unnamed_ ? match->groups.size() : names_.size());
         ++at) {
      if (auto number = leading_number(match->groups[at]))
        values.emplace(at < names_.size() ? names_[at] : *unnamed_, std::move(*number));
    }
    return values;
  }

 private:
  // Python's spelling of a named group is taken too.
  static std::string in_perls_spelling(std::string text) {
    const Regex pythons(R"((?<!\\)\(\?\KP(?=<))");
    while (const auto found = pythons.search(text))
      text.erase(static_cast<std::size_t>(found->whole.data() - text.data()), 1);
    return text;
  }

  Regex expression_;
  std::vector<std::string> names_;
  // The metric, where it is the first group without a name.
  std::optional<std::string> unnamed_;
};

ResultScanner::ResultScanner(std::string metric, const std::optional<std::string>& pattern,
                             std::optional<std::string> counter)
    : metric_(std::move(metric)),
      counter_(std::move(counter)),
      pattern_(pattern ? std::make_shared<Pattern>(*pattern, metric_) : nullptr) {}

ScannedLine ResultScanner::scan(std::string_view text) const {
  ScannedLine line{.text = without_colours(text)};
  std::string without_bar = line.text;
  line.bar = take_bar(without_bar);
  if (!pattern_) {
    scan_without_pattern(line, without_bar);
  } else {
    for (const auto& [name, number] : pattern_->values_in(line.text)) {
      line.metrics[name] = number.value;
      if (name == metric_) line.readings.push_back({.number = number});
    }
  }
  if (const Json* count = counter_ ? find_path(line.metrics, *counter_) : nullptr;
      count != nullptr && count->is_number())
    line.count = count->get<double>();
  return line;
}

void ResultScanner::scan_without_pattern(ScannedLine& line, const std::string& text) const {
  Json object = object_in(text);
  // What is inside an object has been seen, and its keys are no pairs.
  const std::string outside =
      object.is_null() ? text : text.substr(0, text.find('{')) + text.substr(text.rfind('}'));
  if (counter_) scan_pairs(line, outside, true);
  if (!counter_ || !line.metrics.contains(*counter_)) scan_pairs(line, outside, false);

  if (!line.has_metric() && !line.bar) scan_spaced(line, outside);

  Json* value = find_path(object, metric_);
  if (value == nullptr) return;
  line.readings.clear();
  line.is_spaced = false;
  SpeltNumber number{.value = *value};
  if (value->is_string())
    number = leading_number(value->get_ref<const std::string&>()).value_or(number);
  if (value->is_number()) number.unit = "";
  if (!number.value.is_null() && !as_number(number.value)) return;
  *value = number.value;
  if (counter_ && line.metrics.contains(*counter_))
    object.emplace(*counter_, line.metrics.at(*counter_));
  line.metrics = std::move(object);
  const std::size_t key = text.find('"' + metric_ + '"');
  line.readings.push_back({.number = std::move(number),
                           .label = key != nowhere ? label_at(text, key, metric_) : Label()});
}

// A whole number is more likely to be prose, as in "the loss 2 times".
void ResultScanner::scan_spaced(ScannedLine& line, std::string_view text) const {
  if (text.find(metric_ + ' ') == nowhere) return;
  ScannedLine spaced;
  scan_pairs(spaced, text, true);
  if (!spaced.has_metric() || spaced.readings.front().number.value.is_number_integer()) return;
  line.metrics = std::move(spaced.metrics);
  line.readings = std::move(spaced.readings);
  line.is_spaced = true;
}

std::string_view ResultScanner::name_ending(std::string_view text) const {
  if (ends_with_name(text, metric_)) return metric_;
  if (counter_ && ends_with_name(text, *counter_)) return *counter_;
  const auto length =
      std::ranges::distance(text | std::views::reverse | std::views::take_while(is_in_name));
  const std::string_view name = text.substr(text.size() - static_cast<std::size_t>(length));
  // The hour of a time is no name, nor is the device in tensor(0.5, device='cuda:0').
  const bool is_name = !name.empty() && name != "cuda" &&
                       std::isalpha(static_cast<unsigned char>(name.front())) != 0;
  return is_name ? name : "";
}

void ResultScanner::scan_pairs(ScannedLine& line, std::string_view text, bool by_spaces) const {
  line.metrics = Json::object();
  line.readings.clear();
  for (std::size_t at = 0; (at = text.find_first_of(by_spaces ? "=: \t" : "=:", at)) != nowhere;
       ++at) {
    const bool is_space = text[at] == ' ' || text[at] == '\t';
    if (is_space && (at == 0 || !is_in_name(text[at - 1]))) continue;
    std::string_view before = text.substr(0, at);
    before = before.substr(0, before.find_last_not_of(" \t\"'") + 1);
    const std::string_view name = name_ending(before);
    const bool has_room =
        (name == metric_ ? line.readings.size() : line.metrics.size()) < most_metrics;
    auto number = !name.empty() && has_room ? leading_number(text.substr(at + 1)) : std::nullopt;
    if (!number) continue;
    // "Time per epoch: 15.0s" is no count.
    if (name == counter_ && (number->unit != "" || before.ends_with("per " + *counter_))) continue;
    line.metrics.emplace(name, number->value);
    if (name == metric_) {
      line.readings.push_back(
          reading_at(text, before.size() - name.size(), at + 1, std::move(*number), metric_));
    }
  }
  // In "best loss: 0.2, loss: 0.3", the result is 0.3.
  const auto is_best = [](const Reading& reading) { return reading.label.is_best; };
  if (!std::ranges::all_of(line.readings, is_best)) std::erase_if(line.readings, is_best);
  if (line.has_metric()) line.metrics[metric_] = line.readings.front().number.value;
}

}  // namespace tune
