#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "tune/core/ids.hpp"
#include "tune/core/pareto.hpp"

namespace tune {

/// A changing set of trials, ranked by `merits_of` their ratings. Each is in one of a few groups,
/// such as those that await promotion, but all groups are ranked together.
///
/// While all ratings are scalar, a change takes logarithmic time. Otherwise it moves the others
/// too, and the next question sorts them all again.
class Ranking {
 public:
  /// By negated merit, so the best is first.
  using Order = std::set<std::pair<double, TrialId>>;
  static constexpr std::size_t groups = 3;

  /// Adds the trial, or replaces it.
  void set(TrialId trial, const Rating& rating, std::size_t group = 0);
  void move(TrialId trial, std::size_t group);
  /// It need not be there.
  void erase(TrialId trial);

  [[nodiscard]] std::int64_t count(std::size_t group = 0) const {
    return std::ssize(orders_.at(group));
  }
  [[nodiscard]] const Order& order(std::size_t group = 0) const;
  [[nodiscard]] double merit(TrialId trial) const;

 private:
  struct Entry {
    Rating rating;
    std::size_t group = 0;
    mutable double merit = 0;
  };

  void refresh() const;

  std::map<TrialId, Entry> entries_;
  std::int64_t unscalar_ = 0;
  mutable std::array<Order, groups> orders_;
  mutable bool is_stale_ = false;
};

}  // namespace tune
