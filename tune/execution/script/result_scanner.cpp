#include "tune/execution/script/result_scanner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/regex.hpp>
#include <cctype>
#include <ranges>
#include <utility>
#include <vector>

#include "tune/core/json_text.hpp"
#include "tune/execution/script/spelt_number.hpp"

namespace tune {
namespace {

constexpr auto nowhere = std::string_view::npos;
constexpr std::size_t most_metrics = 1000;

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

Json pairs_in(std::string_view line, const std::string& metric) {
  Json pairs = Json::object();
  for (std::size_t at = 0; (at = line.find_first_of("=:", at)) != nowhere; ++at) {
    std::string_view before = line.substr(0, at);
    before = before.substr(0, before.find_last_not_of(" \t\"'") + 1);
    const bool is_metric = ends_with_name(before, metric);
    const auto length =
        std::ranges::distance(before | std::views::reverse | std::views::take_while(is_in_name));
    const std::string_view name =
        is_metric ? metric : before.substr(before.size() - static_cast<std::size_t>(length));
    // The hour of a time is no name, nor is the device in tensor(0.5, device='cuda:0').
    if (!is_metric && (name.empty() || name == "cuda" ||
                       std::isalpha(static_cast<unsigned char>(name.front())) == 0 ||
                       pairs.size() >= most_metrics))
      continue;
    if (auto number = leading_number(line.substr(at + 1))) pairs.emplace(name, std::move(*number));
  }
  return pairs;
}

}  // namespace

class ResultScanner::Pattern {
 public:
  Pattern(const std::string& text, const std::string& metric) {
    try {
      // Python's spelling of a named group is taken too.
      expression_.assign(boost::regex_replace(text, boost::regex(R"((?<!\\)\(\?\KP(?=<))"), ""));
    } catch (const boost::regex_error& error) {
      throw Error(fmt::format("it is no regular expression: {}", error.what()));
    }
    const boost::regex opening(R"((?<!\\)\(\?P?<(\w+)>)");
    names_.assign(boost::sregex_token_iterator(text.begin(), text.end(), opening, 1), {});
    if (std::ranges::count(names_, metric) > 0) return;
    if (expression_.mark_count() <= names_.size()) {
      throw Error(fmt::format(
          "it has no group for the metric. Put its value in (…), or in (?<{}>…).", metric));
    }
    unnamed_ = metric;
  }

  [[nodiscard]] Json values_in(const std::string& line) const {
    Json values = Json::object();
    boost::smatch match;
    try {
      if (!boost::regex_search(line, match, expression_)) return values;
    } catch (const std::runtime_error&) {
      return values;  // it backtracks beyond all measure on this line
    }
    const auto take = [&](const std::string& name, const boost::ssub_match& group) {
      if (auto number = leading_number(group.str())) values.emplace(name, std::move(*number));
    };
    for (const std::string& name : names_) take(name, match[name]);
    for (int index = 1; unnamed_ && std::cmp_less(index, match.size()); ++index) {
      const auto is_this = [&](const std::string& name) { return &match[name] == &match[index]; };
      if (std::ranges::none_of(names_, is_this)) take(*unnamed_, match[index]);
    }
    return values;
  }

 private:
  boost::regex expression_;
  std::vector<std::string> names_;
  // The metric, where it is the first group without a name.
  std::optional<std::string> unnamed_;
};

ResultScanner::ResultScanner(std::string metric, const std::optional<std::string>& pattern)
    : metric_(std::move(metric)),
      pattern_(pattern ? std::make_shared<Pattern>(*pattern, metric_) : nullptr) {}

std::optional<Json> ResultScanner::scan(std::string_view line) const {
  const std::string plain = without_colours(line);
  Json metrics = pattern_ ? pattern_->values_in(plain) : object_in(plain);
  if (!pattern_ && find_path(metrics, metric_) == nullptr) {
    // What is inside an object has been seen, and its keys are no pairs.
    metrics = pairs_in(metrics.is_null()
                           ? plain
                           : plain.substr(0, plain.find('{')) + plain.substr(plain.rfind('}')),
                       metric_);
  }
  Json* value = find_path(metrics, metric_);
  if (value == nullptr) return std::nullopt;
  if (value->is_string())
    *value = leading_number(value->get_ref<const std::string&>()).value_or(*value);
  if (!value->is_null() && !as_number(*value)) return std::nullopt;
  return std::make_optional(std::move(metrics));
}

}  // namespace tune
