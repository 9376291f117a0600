#include "tune/execution/script/labels.hpp"

#include <algorithm>
#include <initializer_list>
#include <utility>
#include <vector>

#include "tune/core/text.hpp"
#include "tune/execution/script/regex.hpp"

namespace tune {
namespace {

// Only so much of a line around the name is looked at.
constexpr std::size_t reach = 300;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, folded(word)) > 0;
}

std::string split_named_by(std::string_view word) {
  if (is_one_of(word, {"train", "training", "trn"})) return "train";
  if (is_one_of(word, {"val", "valid", "validation", "validating", "dev", "eval", "evaluation",
                       "evaluating", "holdout"}))
    return "val";
  return is_one_of(word, {"test", "testing"}) ? "test" : "";
}

// The nearest word before the name counts, as in "[val] loss=1"; or else a value after it, as in
// "loss=1 phase=val". A key, as in "train: 3s", says nothing.
std::string split_around(std::string_view before, std::string_view after) {
  static const Regex word(R"((?<![\w/@.-])[A-Za-z]+(?![\w/@-]|\.\w|["']?\s*[=:]\s*[\d{]))");
  static const Regex value(R"([=:]\s*["']?\K[A-Za-z]+(?![\w/@.-]))");
  std::vector<std::string> words = word.find_all(before);
  std::ranges::reverse(words);
  for (std::string& each : value.find_all(after)) words.push_back(std::move(each));
  for (const std::string& each : words) {
    if (std::string split = split_named_by(each); !split.empty()) return split;
  }
  return "";
}

}  // namespace

bool Label::differs_from(const Label& other) const {
  const auto is_telling = [](const Label& label) {
    return !label.qualifier.empty() && !label.is_recap() && split_named_by(label.qualifier).empty();
  };
  return split != other.split ||
         (is_telling(*this) && is_telling(other) && folded(qualifier) != folded(other.qualifier));
}

Label label_at(std::string_view line, std::size_t at, std::string_view metric) {
  static const Regex letters("[A-Za-z]+");
  // Not a value, as in "optimizer=adam loss", nor a log level or a unit.
  static const Regex last_word(R"((?<![^\s(\[,|])(?<![=:] )(?:[A-Z]|[A-Za-z][a-z]+\d*)(?= \z))");
  const std::string_view before = line.substr(at - std::min(at, reach), std::min(at, reach));
  const auto is_not_a_word = [](const std::string& word) {
    return is_one_of(word, {"with", "at", "and", "the", "of", "has", "s", "ms", "sec"});
  };
  Label label;
  for (const std::string& word : last_word.find_all(before)) {
    if (!is_not_a_word(word)) label.qualifier = word;
  }
  const auto names_split = [](const std::string& word) { return !split_named_by(word).empty(); };
  label.is_named_by_metric = std::ranges::any_of(letters.find_all(metric), names_split);
  if (!label.is_named_by_metric) label.split = split_around(before, line.substr(at, reach));

  // The words since the last number or mark, and the line's first.
  static const Regex whole_word(R"(\b[A-Za-z]+\b)");
  std::vector<std::string> words =
      whole_word.find_all(before.substr(before.find_last_of("0123456789,;|()") + 1));
  if (const auto all = whole_word.find_all(before); !all.empty()) words.push_back(all.front());
  for (const std::string& word : words) {
    label.is_best |= is_one_of(word, {"best", "lowest", "highest"});
    label.is_final |= is_one_of(word, {"final", "saved", "saving", "checkpoint"});
  }
  label.is_best |= is_one_of(label.qualifier, {"max", "min", "maximum", "minimum"});
  return label;
}

bool tells_of_resuming(std::string_view line) {
  static const Regex word(R"((?i)\b(resum|load|restor|start|continu))");
  return word.is_in(line.substr(0, reach));
}

bool tells_progress(std::string_view line) {
  static const Regex word(R"((?i)\b(epoch|step|iter|iteration|round|episode)\b)");
  return word.is_in(line.substr(0, reach));
}

bool announces_settings(std::string_view line, std::string_view metric) {
  static const Regex word(
      R"((?i)\b(config(uration)?|cfg|args|arguments|settings|options|flags|h?params|(hyper-?)?parameters|command)\s*[:=({])"
      R"(|^\++ |\b(?-i:[A-Z])\w*\(\w+=)");
  // The metric itself may be "parameters".
  std::string others(line.substr(0, reach));
  if (const auto at = others.find(metric); at != std::string::npos)
    others.replace(at, metric.size(), "x");
  return word.is_in(others);
}

}  // namespace tune
