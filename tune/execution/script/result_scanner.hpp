#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tune/core/json.hpp"

namespace tune {

/// Finds results in the lines that a program prints. docs/scripts.md has the rules.
class ResultScanner {
 public:
  /// Without a `pattern`, it knows `name=value`, `name: value` and JSON objects. Throws an Error
  /// for a pattern that is no regular expression, or has no group for the metric.
  ResultScanner(std::string metric, const std::optional<std::string>& pattern);

  /// All the metrics in `line`, if the experiment's is among them. It takes any bytes.
  [[nodiscard]] std::optional<Json> scan(std::string_view line) const;

 private:
  class Pattern;

  std::string metric_;
  std::shared_ptr<const Pattern> pattern_;
};

}  // namespace tune
