#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tune/protocol/messages.hpp"
#include "tune/worker/runtime.hpp"

namespace tune::worker {

/// Finds where a trainable's set-up ends and its loop begins, and there restores the random
/// generators, or seeds them anew for a clone. So every attempt's set-up draws the same numbers,
/// such as the same split of the data.
///
/// The loop begins at the first read of `iteration` after the last `track`; or, if the loop's body
/// draws before it reads, at that `track`. An attempt sees which, and its checkpoints record it.
/// docs/checkpoints.md has the rules, and loop_start.py follows them too.
class LoopStart {
 public:
  explicit LoopStart(const protocol::Start& start);

  /// The set-up's seed: that of the trial that first trained these weights.
  [[nodiscard]] std::int64_t seed() const { return seed_; }

  /// Seeds a lane's steps. It is the set-up's seed, until the trial is cloned.
  [[nodiscard]] std::int64_t stream() const;

  /// How `track` loads generators. With `may_defer`, restoring them can wait until the loop begins.
  GeneratorLoad generator_load(bool may_defer);
  /// `generators` gives the states of those that were tracked, and may be empty.
  void on_track(std::function<Json()> generators);
  /// For a trainable that loads a checkpoint itself. It may read that before it splits its data,
  /// so its loop never begins right there.
  void on_checkpoint_read();
  /// `site` is the place in the source.
  void on_read(const std::string& site);
  void on_report();
  /// For a class, whose loop begins at its first step, wherever it tracks and reads.
  void await_first_step() { awaits_step_ = true; }
  void on_first_step();

  /// True until the next read or report shows where the loop begins.
  [[nodiscard]] bool is_undecided() const { return !begins_; }
  /// Whether further reads of `iteration` can change what it knows.
  [[nodiscard]] bool is_watching() const { return reports_ == 0 || !begins_; }
  /// The generators' file of the checkpoint that the attempt started from, or null.
  [[nodiscard]] const Json& saved() const { return saved_; }
  /// Lets go of the tracked states, which may hold a GPU's memory.
  void forget_tracked() {
    tracked_.clear();
    deferred_.clear();
  }
  /// What a checkpoint stores about the loop's start.
  [[nodiscard]] Json record() const;

 private:
  void await_loop();
  [[nodiscard]] Json snapshot() const;
  void begin();
  void decide(const char* where);

  Json saved_;
  Json earlier_;
  std::int64_t seed_;
  bool is_resuming_;
  std::optional<std::uint64_t> new_seed_;
  bool is_pending_ = false;
  bool awaits_step_ = false;
  std::vector<std::function<void()>> deferred_;
  std::vector<std::function<Json()>> tracked_;

  std::int64_t tracks_ = 0;
  std::int64_t reports_ = 0;
  std::optional<std::string> first_read_;
  std::optional<std::string> begins_;
  // The states of all generators at the last track or report, and of the process's own before they
  // were restored.
  Json mark_;
  Json set_up_at_track_;
  Json set_up_at_read_;
};

}  // namespace tune::worker
