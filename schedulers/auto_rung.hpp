#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "tune/core/ranking.hpp"

namespace tune {

/// For the `auto` scheduler: the trials that have reached one rung, and so compete for
/// promotion.
///
/// A trial whose scores so far exactly equal an earlier trial's is its *twin*. If twins stay equal,
/// as when they differ only in a parameter that has no effect, training more than one is waste.
/// Each call that takes `skips_twins` then leaves them out.
class AutoRung {
 public:
  struct Entry {
    /// Of its first score at or past the rung.
    std::int64_t iteration = 0;
    /// Not finite if it has diverged.
    Rating rating;
    /// A hash of its scores at this rung and those before.
    std::uint64_t trace = 0;
    /// The trial that it is a twin of, if any.
    std::optional<TrialId> original;
    bool is_promoted = false;
  };

  /// Null if the trial has not arrived here.
  [[nodiscard]] const Entry* find(TrialId trial) const;
  /// The trial must be new here.
  const Entry& add(TrialId trial, std::int64_t iteration, const Rating& rating,
                   std::uint64_t trace);
  /// For a result that is reported again. The trial must not be held.
  void correct(TrialId trial, const Rating& rating);
  void hold(TrialId trial);
  /// It is then neither held nor promoted.
  void release(TrialId trial);
  void promote(TrialId trial);

  /// Notes the score that one of its trials had at the next rung, and at which iteration.
  void follow_up(const Entry& entry, const Rating& next_rating, std::int64_t next_iteration);
  /// Kendall's tau between the scores here and at the next rung: 1 if the order always holds, and 0
  /// if it tells nothing. With few trials it stays near `assumed_agreement`.
  [[nodiscard]] double agreement() const { return agreement_; }
  static constexpr double assumed_agreement = 0.5;
  /// By what factor the latest trial's training grew up to the next rung, if one has got there.
  [[nodiscard]] std::optional<double> growth() const { return growth_; }

  /// Notes whether one of its twins was still equal to its original at the next rung.
  void follow_up_twin(bool is_still_equal) { lasting_twins_ += is_still_equal ? 1 : -1; }
  /// How many more of its twins have stayed equal than have parted.
  [[nodiscard]] std::int64_t lasting_twins() const { return lasting_twins_; }
  /// How many of its trials are no twins.
  [[nodiscard]] std::int64_t originals() const { return std::ssize(originals_); }

  /// Whether one more promotion would keep them within that share of the trials.
  [[nodiscard]] bool has_place(double share) const;
  [[nodiscard]] std::optional<TrialId> best_held(bool skips_twins) const;
  /// How many trials here come before this one, among the latest 1,000.
  [[nodiscard]] std::int64_t rank_of(TrialId trial, bool skips_twins) const;
  /// Whether `rank_of` is within that share of the trials. The best always is.
  [[nodiscard]] bool is_in_top(TrialId trial, double share, bool skips_twins) const;

 private:
  // The groups of `ranking_`.
  enum Group : std::uint8_t { not_held, held, held_twins };

  std::map<TrialId, Entry> entries_;
  std::unordered_map<std::uint64_t, TrialId> originals_;
  Ranking ranking_;
  std::int64_t promoted_ = 0;
  std::int64_t diverged_ = 0;
  std::int64_t lasting_twins_ = 0;
  // The latest trials that went on: their ratings here, and at the next rung.
  std::vector<Rating> followed_;
  std::vector<Rating> follow_ups_;
  double agreement_ = assumed_agreement;
  std::optional<double> growth_;
};

}  // namespace tune
