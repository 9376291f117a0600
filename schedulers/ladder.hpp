#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "tune/core/result.hpp"
#include "tune/spec/options.hpp"

namespace tune {

/// Where the rungs of successive halving lie: at `grace_period` × `reduction_factor`^k, below
/// `max_t`.
class Ladder {
 public:
  explicit Ladder(Options& options);

  [[nodiscard]] const std::string& time_attr() const { return time_attr_; }
  [[nodiscard]] double reduction_factor() const { return reduction_factor_; }
  [[nodiscard]] std::size_t size() const { return rungs_.size(); }

  /// The highest rung that `result` has reached.
  [[nodiscard]] std::optional<std::size_t> rung_at(const Result& result) const;
  [[nodiscard]] bool is_at_top(const Result& result) const;

 private:
  std::string time_attr_;
  double max_t_;
  double reduction_factor_;
  std::vector<double> rungs_;
};

}  // namespace tune
