#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "search/evidence.hpp"
#include "tune/core/facts.hpp"

namespace tune {

/// What a warm start takes from earlier experiments: their best configs, and where trials failed.
/// Their scores may be on another scale, or mislead, so no model is fitted to them.
class WarmStart {
 public:
  void add(const ExperimentRecalled& fact, const Encoding& encoding);

  /// The configs to try first. The experiments take turns, each with its best that are not alike.
  /// A coordinate that an old config lacks is NaN.
  [[nodiscard]] std::vector<Encoding::Point> leaders() const;
  /// A sample of the old trials. It is empty if none failed.
  [[nodiscard]] std::vector<Evidence::Outcome> outcomes() const;
  /// Whether the old trial nearest to `point` failed.
  [[nodiscard]] bool is_near_failure(const Encoding::Point& point) const;

 private:
  // By their directories, and best first.
  std::map<std::string, std::vector<Evidence::Outcome>> experiments_;
};

}  // namespace tune
