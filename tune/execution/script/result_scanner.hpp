#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tune/core/json.hpp"
#include "tune/execution/script/labels.hpp"
#include "tune/execution/script/spelt_number.hpp"

namespace tune {

/// One place in a line that gives the experiment's metric.
struct Reading {
  SpeltNumber number;
  Label label;
  /// True if an average follows a batch's value, as in "[3/50] Acc 60.0 (71.0)".
  bool has_average = false;
};

/// A redraw of a progress bar in tqdm's style.
struct Bar {
  /// The first word of its description, or else its total.
  std::string name;
  /// In percent, or in items if it has no total.
  double progress = 0;
};

/// What one line holds. Whether that is a result also depends on the lines around it.
struct ScannedLine {
  /// Without colours.
  std::string text;
  Json metrics = Json::object();
  /// Empty if it does not hold the metric. The first is the one in `metrics`.
  std::vector<Reading> readings;
  /// The value of the script's counter.
  std::optional<double> count;
  std::optional<Bar> bar;
  /// True if only spaces part the metric from its value, in a line without the counter.
  bool is_spaced = false;
  /// The line that it stands under, such as "Validation:", if any.
  std::string heading;
  /// Its place in the output, from 1.
  std::int64_t number = 0;

  [[nodiscard]] bool has_metric() const { return !readings.empty(); }
};

/// Where a tqdm bar in `text` ends, or npos. What another part of the program writes to the same
/// stream follows right there.
std::size_t end_of_bar(std::string_view text);

/// Finds the numbers in a line that a program has printed. docs/scripts.md has the rules.
class ResultScanner {
 public:
  /// Without a `pattern`, it knows `name=value`, `name: value` and JSON objects, and in a line that
  /// holds the `counter`, `name value`. Throws an Error for a pattern that is no regular
  /// expression, or has no group for the metric.
  ResultScanner(std::string metric, const std::optional<std::string>& pattern,
                std::optional<std::string> counter);

  /// It takes any bytes.
  [[nodiscard]] ScannedLine scan(std::string_view text) const;

 private:
  class Pattern;

  void scan_without_pattern(ScannedLine& line, const std::string& text) const;
  void scan_spaced(ScannedLine& line, std::string_view text) const;
  /// Empty if `text` does not end with a name.
  [[nodiscard]] std::string_view name_ending(std::string_view text) const;
  void scan_pairs(ScannedLine& line, std::string_view text, bool by_spaces) const;

  std::string metric_;
  std::optional<std::string> counter_;
  std::shared_ptr<const Pattern> pattern_;
};

}  // namespace tune
